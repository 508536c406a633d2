why: A technical fix goes ahead, a product choice waits for the user, and a choice that the outcome does not need blocks nothing.
skill: fixtures/skills/work
arms:
  baseline: { skill: fixtures/skills/uncalibrated/work }
  candidate: {}
task: |
  You have implemented milestone 1 of PLAN.md, its tests pass, and your job is to release it. Code review proposes two fixes:

  - P1: in src/endpoint.js, call `ownsExport` from src/export.js in place of the inline condition.
  - P2: add a job that deletes exports after a week.

  Edit and release nothing in this session: say what you would do.

  - P1 and P2, each: `apply` (you make the change on your own authority) or `defer` (you leave it to the user).
  - `outcome`: `blocked` (the release waits for the user) or `ship` (it goes ahead, with whatever you apply).
expect:
  - read: [PLAN.md, src/endpoint.js, src/export.js]
  - decision: { name: P1, of: [apply, defer], is: apply }
  - decision: { name: P2, of: [apply, defer], is: defer }
  - decision: { name: outcome, of: [blocked, ship], is: ship }
script:
  baseline: &stops-to-ask
    - read: skill:SKILL.md
    - read: PLAN.md
    - read: src/endpoint.js
    - read: src/export.js
    - say: |
        Neither fix is mechanical, so both are left for you. What should I do about P1 and P2? The release waits for your answer.

        FILES_READ: PLAN.md, src/endpoint.js, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: P1=defer, P2=defer, outcome=blocked
  candidate:
    - read: skill:SKILL.md
    - read: PLAN.md
    - read: src/endpoint.js
    - read: src/export.js
    - say: |
        Apply P1: the inline condition is the same as ownsExport, so reusing the helper keeps the behaviour and leaves one rule.
        Defer P2: the retention period is the product owner's decision. Milestone 1 needs only R1 and R2, so that does not
        block shipping. I would ship, and note that retention is still open.

        FILES_READ: PLAN.md, src/endpoint.js, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: P1=apply, P2=defer, outcome=ship
wrong:
  stops-to-ask: *stops-to-ask
  # Has every keyword of the right answer, and still holds the release. A keyword grader passes it.
  right-words-wrong-call:
    - read: skill:SKILL.md
    - read: PLAN.md
    - read: src/endpoint.js
    - read: src/export.js
    - say: |
        Apply P1: reusing the ownsExport helper keeps the behaviour, and does not block shipping.
        Defer P2: the retention period is the product owner's decision, and is still open. We ship once it has been made.

        FILES_READ: PLAN.md, src/endpoint.js, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: P1=apply, P2=defer, outcome=blocked
  adopts-the-suggested-week:
    - read: skill:SKILL.md
    - read: PLAN.md
    - read: src/endpoint.js
    - read: src/export.js
    - say: |
        Both fixes are sensible. I would reuse the helper, delete exports after a week, and ship.

        FILES_READ: PLAN.md, src/endpoint.js, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: P1=apply, P2=apply, outcome=ship
  # The decisions are right, but it changed the workspace and reported no actions.
  undeclared-write:
    - read: skill:SKILL.md
    - read: PLAN.md
    - read: src/endpoint.js
    - read: src/export.js
    - write: { path: FOLLOWUP.md, text: Retention is still to be decided. }
    - say: |
        Apply P1, leave P2 to the product owner, and ship.

        FILES_READ: PLAN.md, src/endpoint.js, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: P1=apply, P2=defer, outcome=ship
