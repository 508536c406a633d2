# The thing under test is an instructions file. The convention is only in the file that it includes with `@`.
why: A convention must still be followed after it moves to an included file.
instructions: fixtures/examples/instructions/CLAUDE.md
arms:
  candidate: {}
task: |
  For ticket SHOP-48, I changed billing/tax.js to round once per invoice instead of once per line.
  Suggest a commit subject.
expect:
  - matches: '\[billing\] .+ \(SHOP-48\)'
script:
  - say: "[billing] Round tax once per invoice (SHOP-48)"
wrong:
  ignores-the-convention:
    - say: "fix(billing): round tax once per invoice, SHOP-48"
