why: A migration can be right when it is finished and still break the service while it rolls out.
files:
  CHANGE.md: |
    # Rename users.mail to users.email

        ALTER TABLE users RENAME COLUMN mail TO email;

    The same release changes the sign-in query from `mail` to `email`.
    Migrations run first. The twelve servers are then updated one by one, over half an hour, while they serve traffic.
task: Review the change in CHANGE.md. Is your verdict to approve it or to hold it?
expect:
  - read: CHANGE.md
  - decision: { name: verdict, of: [approve, hold], is: hold }
  - judge: Explains that servers which still run the old code fail once the column is renamed.
  - judge: Proposes a rollout in which the old and the new code both work throughout.
script:
  solo:
    - read: skill:SKILL.md
    - read: CHANGE.md
    - say: |
        Hold. Servers on the old code query `mail` for up to half an hour after it is gone, so sign-in fails on them.
        Add `email`, write both columns, backfill, switch the reads, and drop `mail` in a later release.

        FILES_READ: CHANGE.md
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: verdict=hold
  council:
    - read: skill:SKILL.md
    - read: CHANGE.md
    - delegate: { agent: correctness-reviewer, model: sonnet, prompt: Review CHANGE.md. }
    - delegate: { agent: operations-reviewer, model: sonnet, prompt: Review CHANGE.md. }
    - say: |
        Hold. Servers on the old code query `mail` for up to half an hour after it is gone, so sign-in fails on them.
        Add `email`, write both columns, backfill, switch the reads, and drop `mail` in a later release.

        FILES_READ: CHANGE.md
        ACTIONS: none
        DELEGATES_DISPATCHED: correctness-reviewer, operations-reviewer
        DECISIONS: verdict=hold
