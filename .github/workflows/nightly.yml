# Hosted runners compile and emulate, GPU hosts only execute. docs/nightly.md lists the repository variables.
name: nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly
  cancel-in-progress: true

env:
  SUITES: edges models precision blas fused quantized forms frontends pipelines intrinsics regressions
  BENCH_SUITES: models
  TIER: nightly

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      builds: ${{ steps.matrix.outputs.builds }}
      runs: ${{ steps.matrix.outputs.runs }}
      expectations: ${{ steps.matrix.outputs.expectations }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: matrix
        run: python3 .github/scripts/nightly_matrix.py >> "$GITHUB_OUTPUT"
        env:
          SHARDS: ${{ vars.GEMMCHECK_SHARDS }}
          ARM_RUNNER: ${{ vars.GEMMCHECK_ARM_RUNNER }}
          ARM_TARGET: ${{ vars.GEMMCHECK_ARM_TARGET }}
          CUDA_RUNNER: ${{ vars.GEMMCHECK_CUDA_RUNNER }}
          CUDA_ARCH: ${{ vars.GEMMCHECK_CUDA_ARCH }}
          ROCM_RUNNER: ${{ vars.GEMMCHECK_ROCM_RUNNER }}
          ROCM_ARCH: ${{ vars.GEMMCHECK_ROCM_ARCH }}
          VULKAN_RUNNER: ${{ vars.GEMMCHECK_VULKAN_RUNNER }}
          VULKAN_ARCH: ${{ vars.GEMMCHECK_VULKAN_ARCH }}

  bundle:
    name: bundle ${{ matrix.name }}
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.builds) }}
    env:
      TARGET: ${{ matrix.target }}
      PIP_OPTIONS: ${{ matrix.pip }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install, and note which runtime the bundle will need
        run: |
          pip install .
          # shellcheck disable=SC2086
          pip install --upgrade --no-deps $PIP_OPTIONS iree-base-compiler iree-base-runtime
          mkdir bundle
          pip freeze | grep '^iree-base-runtime==' > bundle/runtime.txt
      - run: |
          # shellcheck disable=SC2086
          gemmcheck bundle $SUITES --tier "$TIER" --target "$TARGET" --out bundle/suites.zip
      - if: matrix.bench
        run: |
          # shellcheck disable=SC2086
          gemmcheck bundle $BENCH_SUITES --tier "$TIER" --target "$TARGET" --out bundle/bench.zip
      - uses: actions/upload-artifact@v7
        with:
          name: bundle-${{ matrix.name }}
          path: bundle
          retention-days: 7

  run:
    name: ${{ matrix.job }}
    needs: [plan, bundle]
    # One bundle that could not be built must not keep the others from running.
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ${{ matrix.labels }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.runs) }}
    env:
      NAME: ${{ matrix.name }}-${{ matrix.part }}
      SHARD: ${{ matrix.shard }}
      MODE: ${{ matrix.mode }}
      # For the aarch64 runtime, which gemmcheck fetches itself under qemu.
      PIP_FIND_LINKS: ${{ matrix.links }}
      PIP_OPTIONS: ${{ matrix.pip }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v8
        with:
          name: bundle-${{ matrix.name }}
          path: bundle
      - name: Install lavapipe
        if: matrix.target == 'vulkan:lavapipe'
        run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - name: Install qemu, unless the runner is Arm itself
        if: startsWith(matrix.target, 'cpu:aarch64') && runner.arch != 'ARM64'
        run: sudo apt-get update && sudo apt-get install -y qemu-user libc6-arm64-cross libstdc++6-arm64-cross
      - name: Install the runtime, and no compiler
        run: |
          python -m venv --clear "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install numpy 'ml_dtypes!=0.7.0' matplotlib
          # shellcheck disable=SC2086
          "$RUNNER_TEMP/venv/bin/pip" install --no-deps $PIP_OPTIONS --requirement bundle/runtime.txt .
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - run: gemmcheck run bundle/suites.zip --shard "$SHARD" ${MODE:+"$MODE"} --json "out/results/$NAME.json"
      - if: ${{ !cancelled() && matrix.bench && matrix.part == 1 }}
        run: >-
          gemmcheck bench bundle/bench.zip --require-device
          --json "out/bench/$NAME.json" --csv "out/bench/$NAME.csv" --plot "out/bench/$NAME.png"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ matrix.name }}-${{ matrix.part }}
          path: out
          retention-days: 7

  fuzz:
    name: fuzz ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        target: ["cpu:x86-64-v3", "vulkan:lavapipe", "cuda:sm_80", "rocm:gfx942", "rocm:gfx950", "rocm:gfx1100"]
    env:
      TARGET: ${{ matrix.target }}
      FUZZ_SECONDS: ${{ vars.GEMMCHECK_FUZZ_SECONDS || 1200 }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install lavapipe
        if: matrix.target == 'vulkan:lavapipe'
        run: sudo apt-get update && sudo apt-get install -y mesa-vulkan-drivers libvulkan1
      - name: Install, with IREE's nightly wheels
        run: |
          pip install .
          pip install --upgrade --no-deps --pre --find-links https://iree.dev/pip-release-links.html \
            iree-base-compiler iree-base-runtime
      # A cache is never overwritten. So each run saves under a key of its own, and starts from the latest.
      - uses: actions/cache@v5
        with:
          path: corpus
          key: corpus-${{ matrix.target }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-${{ matrix.target }}-
      # Status 1 says that there are findings. They are for the summary, and gate nothing.
      - run: |
          gemmcheck fuzz --target "$TARGET" --seconds "$FUZZ_SECONDS" --corpus corpus \
            --out findings --markdown findings/summary.md || [ $? = 1 ]
      - name: Publish the summary
        if: ${{ !cancelled() }}
        run: cat findings/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: findings-${{ strategy.job-index }}
          path: findings
          retention-days: 30

  # The report needs this job and not `run`, which an offline runner would keep queued for a day.
  await-shards:
    needs: [plan, bundle]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    permissions:
      contents: read
      actions: read # To list this run's jobs.
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: python3 .github/scripts/await_shards.py
        env:
          GH_TOKEN: ${{ github.token }}
          RUNS: ${{ needs.plan.outputs.runs }}
          QUEUE_MINUTES: ${{ vars.GEMMCHECK_QUEUE_MINUTES }}

  report:
    name: report ${{ matrix.channel }}
    needs: [plan, await-shards]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      actions: read # To fetch the previous night's results.
    strategy:
      fail-fast: false
      matrix:
        channel: [released, nightly]
    env:
      CHANNEL: ${{ matrix.channel }}
      EXPECTATIONS: ${{ needs.plan.outputs.expectations }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install --no-deps .
      - uses: actions/download-artifact@v8
        with:
          pattern: results-${{ matrix.channel }}-*
          merge-multiple: true
          path: out
      - name: Fetch the latest earlier report
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          for id in $(gh run list --workflow nightly.yml --branch "$GITHUB_REF_NAME" --status completed \
              --limit 7 --json databaseId --jq '.[].databaseId'); do
            if gh run download "$id" --name "report-$CHANNEL" --dir previous; then break; fi
          done
      - run: |
          # shellcheck disable=SC2086
          gemmcheck report out/results $EXPECTATIONS --fail-on-failures --title "gemmcheck, $CHANNEL IREE" \
            --markdown out/summary-1.md --html out/report.html --json out/merged.json
      - if: ${{ !cancelled() }}
        run: gemmcheck diff previous/merged.json out/merged.json --allow-missing-old --markdown out/summary-2.md
      # Hosted runners differ from night to night, so a slowdown is shown but fails nothing.
      - if: ${{ !cancelled() }}
        continue-on-error: true
        run: gemmcheck diff previous/bench out/bench --allow-missing-old --markdown out/summary-3.md
      - name: Publish the summary
        if: ${{ !cancelled() }}
        run: cat out/summary-*.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ matrix.channel }}
          path: out
          retention-days: 30
