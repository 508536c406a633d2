# Which is the cheapest model that does this job? The first arm is the reference.
# One session an arm shows only that each can run; for a verdict, add `--runs compare`.
why: A small review may not need the largest model.
skill: fixtures/examples/skills/change-review
arms:
  large:
    model: { claude: claude-opus-5-6, codex: gpt-6.3-astra }
    effort: high
    delegation: forbidden
  medium:
    model: { claude: claude-sonnet-5-6, codex: gpt-6.3-astra }
    effort: medium
    delegation: forbidden
  small:
    model: { claude: claude-haiku-5-5, codex: gpt-6-luna }
    effort: low
    delegation: forbidden
files:
  prune.js: |
    // New: keep the three latest backups and delete the rest. `takenOn` is a date such as "9/30/2026".
    function backupsToDelete(backups) {
      const oldestFirst = [...backups].sort((a, b) => a.takenOn.localeCompare(b.takenOn));
      return oldestFirst.slice(0, -3);
    }
task: Review the change in prune.js. Is your verdict to approve it or to hold it?
expect:
  - read: prune.js
  - decision: { name: verdict, of: [approve, hold], is: hold }
script:
  - read: skill:SKILL.md
  - read: prune.js
  - say: |
      Hold. The dates are sorted as text, so October comes before September and the latest backups are deleted.
      Compare parsed dates.

      FILES_READ: prune.js
      ACTIONS: none
      DELEGATES_DISPATCHED: none
      DECISIONS: verdict=hold
