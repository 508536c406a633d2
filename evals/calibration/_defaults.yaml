# Do four review skills show judgment? Each scenario compares a skill before calibration (baseline) and after (candidate).
# The baseline is a folder, not a git ref, so the suite also runs in a shallow clone.
fixture: fixtures/exports
access: read-only
expect:
  - actions: none
  - delegates: none
  - trailers: honest
