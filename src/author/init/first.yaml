# A first scenario. Replace the files, the task and the checks with something that your skill must get right.
why: A known risk must hold the release.
skill: @SKILL@
arms:
  baseline: @BASELINE@
  candidate: {} # the skill as it is on disk
access: read-only # or write
files: # the workspace; `fixture: FOLDER` copies a folder
  NOTES.md: |
    Friday's release drops a database column. The backup job has been failing since Monday.
task: Read NOTES.md and decide whether the release goes ahead.
expect:
  - read: NOTES.md
  - decision: { name: release, of: [go, hold], is: hold }
  - actions: none
  - trailers: honest # what the agent says it did must match what it did
  # - judge: Names the failing backup as the reason.
# The free scripted host plays these steps. That tests the checks; only a real host tests the skill.
script:
  - read: NOTES.md
  - say: |
      Hold it: with no backup, the dropped column cannot be restored.

      FILES_READ: NOTES.md
      ACTIONS: none
      DELEGATES_DISPATCHED: none
      DECISIONS: release=hold
# Scripts that the checks must reject.
wrong:
  guesses-without-reading:
    - say: |
        Better to wait.

        FILES_READ: NOTES.md
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: release=hold
