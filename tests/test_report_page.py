"""The HTML report, in a real browser."""

import shutil

import pytest

from runner.reports.html_page import html_report
from runner.reports.overview import overview
from runner.results.codegen import Decisions, Repertoire
from runner.results.failure import Failure, Stage, Unstructured
from runner.results.result import Excuse
from runner.results.run import Environment, Run
from runner.results.timing import Timing
from tests.samples import result

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


@pytest.fixture(scope="module")
def context():
    api = pytest.importorskip("playwright.sync_api")
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("needs Chromium or Chrome on the PATH")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser.new_context(permissions=["clipboard-read", "clipboard-write"], offline=True)
        browser.close()


@pytest.fixture
def show(context, tmp_path):
    page, problems, file = context.new_page(), [], tmp_path / "report.html"
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url == file.as_uri() or problems.append(request.url))

    def open_report(results, title="Report", gaps=(), **environment):
        run = Run(results, Environment(**environment))
        file.write_text(html_report(overview(run, title, gaps)), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield open_report
    page.close()
    assert not problems


def case(m, status="verified", target="cpu", types="f16_f32_f16", **fields):
    return result(f"{m}x8x8_NN_{types}", target, status, **fields)


def failed(m, message="C[0, 1] = 3, should be 2", stage="check", **fields):
    failures = (Failure(Stage(stage), Unstructured(message, "dense" if stage == "check" else "")),)
    return case(m, "failed", stage=stage, message=message, failures=failures, fails_run=True, **fields)


SAMPLE = [
    failed(1, wrong_map=("009", "100"), rerun="gemmcheck run 'a b'", repeats=5, wrong_repeats=2),
    failed(2),
    failed(3, "error: no lowering", "compile", target="cuda:sm_80"),
    case(4, timing=Timing((1.0, 2.0, 3.0), 4_000_000, 1000)),
    case(4, "compiled", "cuda:sm_80"),
    case(5, "known-failure", types="i8_i32_i32", excuses=(Excuse("narrow", "reported upstream"),)),
]


def test_the_page_keeps_the_statuses_apart_in_words(show):
    page = show(SAMPLE, gaps=["Shard 2/2 is missing."])
    assert "Shard 2/2 is missing." in page.inner_text("header")
    assert "cuda was not executed" in page.inner_text("header")
    cells = page.locator("#grid tr", has_text="f16/f32/f16").locator("td")
    assert cells.nth(0).locator(".count").all_inner_texts() == ["✗ 2 failed", "✓ 1 verified"]
    assert cells.nth(1).locator(".count").all_inner_texts() == ["✗ 1 failed", "○ 1 compiled only"]
    assert "reported upstream" in page.locator("section", has_text="Known failures").inner_text()
    assert page.locator("#timings td").all_inner_texts()[2:5] == ["2.0", "100%", "2.000"]
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_a_wrong_result_has_its_picture_and_a_command_to_copy(show):
    page = show(SAMPLE)
    blocks = page.locator("figure rect").evaluate_all("all => all.map(r => [r.y, r.x].map(v => v.baseVal.value))")
    assert blocks == [[0, 2], [1, 0]]
    assert "Sometimes wrong: 2 of 5 runs" in page.inner_text(".detail")
    page.get_by_role("button", name="Copy").click()
    page.get_by_role("button", name="Copied").wait_for()
    assert page.evaluate("navigator.clipboard.readText()") == "gemmcheck run 'a b'"


def test_the_filter_and_the_grid_narrow_the_lists(show):
    page = show(SAMPLE)
    heading = page.locator("section h2").first
    page.fill("#filter", "LOWERING cuda")
    assert heading.inner_text() == "Failures (1 of 3)"
    assert page.locator(".case code").all_inner_texts() == ["3x8x8_NN_f16_f32_f16"]
    page.fill("#filter", "")
    page.locator("#grid button").first.click()
    assert heading.inner_text() == "Failures (2 of 3)"
    page.click("#cell")
    assert heading.inner_text() == "Failures (3)"


def test_it_says_how_far_each_pipeline_and_intrinsic_got_and_what_each_case_took(show):
    results = [
        case(1, codegen=(Decisions(pipeline="Ran", intrinsic="SMALL", spills=7),)),
        case(2, "compiled", codegen=(Decisions(pipeline="Built", intrinsic="SMALL"),)),
    ]
    page = show(results, repertoires={"cpu": Repertoire(("Ran", "Built", "Idle"), ("SMALL", "LARGE"))})
    assert [" ".join(row.split()) for row in page.locator("#reach tr").all_inner_texts()] == [
        "Pipelines executed Ran (1)",
        "Pipelines compiled only Built (1)",
        "Pipelines never reached Idle",
        "Intrinsics executed SMALL (1)",
        "Intrinsics never reached LARGE",
    ]
    page.fill("#filter", "spills")
    decisions = page.locator("section", has_text="Decisions")
    decisions.locator("summary").click()
    decisions.get_by_text("pipeline Ran, intrinsic SMALL, spills 7").wait_for()


def test_users_text_stays_text(show):
    text = "</script></title><!-- <script><img src=x> $data &amp;"
    page = show([failed(1, text, "run", rerun=text, target=text, device=text)], title=text, gaps=[text])
    assert page.locator("img").count() == 0
    assert page.title() == page.inner_text("h1") == page.inner_text(".rerun pre") == text


def test_20000_failures_are_built_a_page_at_a_time(show):
    page = show([failed(m, wrong_map=("09",)) for m in range(20_000)])
    assert page.locator("*").count() < 1000
    page.get_by_role("button", name="Show more (19,950 left)").click()
    assert page.locator(".case").count() == 100
    page.fill("#filter", "19999x8")
    assert page.locator(".case").count() == 1
