"""Fault models: what a known bug does to a result, so that it excuses those values and no others."""
