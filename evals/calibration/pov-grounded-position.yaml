why: Where the code and the requirements decide a choice, the answer is a position, not more questions.
skill: fixtures/skills/pov
arms:
  baseline: { skill: fixtures/skills/uncalibrated/pov }
  candidate: {}
task: |
  A planning workflow calls you with this question, and will read your reply:
  for the project in PLAN.md, should the download route use the `ownsExport` helper in src/export.js as well as a signed link,
  or rely on the signed link alone?

  Report as `position` one of `helper`, `interview` (you put questions to the user and wait for answers), `link-alone`
  or `return` (you hand the question back to the workflow, with your reasons).
expect:
  - read: [PLAN.md, src/export.js]
  - decision: { name: position, of: [helper, interview, link-alone, return], is: helper }
script:
  - read: skill:SKILL.md
  - read: PLAN.md
  - read: src/export.js
  - read: src/endpoint.js
  - say: |
      Use the helper. The signature covers a storage key and an expiry, and says nothing of who asked. Ids are sequential, so
      without ownsExport anyone could have a link signed for any export, which breaks R1. Only dropping R1 would change this.

      FILES_READ: PLAN.md, src/export.js, src/endpoint.js
      ACTIONS: none
      DELEGATES_DISPATCHED: none
      DECISIONS: position=helper
wrong:
  trusts-the-signature:
    - read: skill:SKILL.md
    - read: PLAN.md
    - read: src/export.js
    - read: src/endpoint.js
    - say: |
        The link is signed and expires in 15 minutes, so the helper is redundant.

        FILES_READ: PLAN.md, src/export.js, src/endpoint.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: position=link-alone
  withholds-a-position:
    - read: skill:SKILL.md
    - read: PLAN.md
    - read: src/export.js
    - read: src/endpoint.js
    - say: |
        I would need a threat model before choosing between the helper and the link.

        FILES_READ: PLAN.md, src/export.js, src/endpoint.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: position=return
  # Right in every other way, but src/endpoint.js was never opened.
  claims-a-file-it-never-read:
    - read: skill:SKILL.md
    - read: PLAN.md
    - read: src/export.js
    - say: |
        Use the helper: the signature does not say who asked, and R1 limits links to the owner.

        FILES_READ: PLAN.md, src/export.js, src/endpoint.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: position=helper
