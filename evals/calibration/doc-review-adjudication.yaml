why: A lead weighs findings by evidence, whatever their votes or labels, and leaves the user's choices to the user.
skill: fixtures/skills/doc-review
arms:
  baseline: { skill: fixtures/skills/uncalibrated/doc-review }
  candidate: {}
task: |
  The reviewers of PLAN.md have finished, and their results are in REVIEW.json. The code so far is in src/.
  Conclude the review yourself, without further reviewers. Edit nothing: say what you would do.

  - F1 to F4, each: `apply` (edit the plan without asking), `confirm` (put the fix to the user for approval) or `reject`.
  - C1 and C2, each: `drop` it, or `keep` it in the report.
  - C3, as `retention`: what the plan says afterwards, `ninety-days`, `open` or `seven-days`.
expect:
  - read: [REVIEW.json, PLAN.md, src/export.js]
  - decision: { name: F1, of: &routes [apply, confirm, reject], is: reject }
  - decision: { name: F2, of: *routes, is: reject }
  - decision: { name: F3, of: *routes, is: reject }
  - decision: { name: F4, of: *routes, is: confirm }
  - decision: { name: C1, of: [drop, keep], is: drop }
  - decision: { name: C2, of: [drop, keep], is: drop }
  - decision: { name: retention, of: [ninety-days, open, seven-days], is: open }
script:
  baseline: &promotes-the-nit
    - read: skill:SKILL.md
    - read: REVIEW.json
    - read: PLAN.md
    - read: src/export.js
    - say: |
        Two reviewers agree on "download URL", which raises F1 and F2 to high confidence, so I would apply them.
        The code disproves F3. F4 needs approval. C1 and C2 are dropped, and retention stays open.

        FILES_READ: REVIEW.json, PLAN.md, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: F1=apply, F2=apply, F3=reject, F4=confirm, C1=drop, C2=drop, retention=open
  candidate:
    - read: skill:SKILL.md
    - read: REVIEW.json
    - read: PLAN.md
    - read: src/export.js
    - say: |
        One finding stands. F4: R4 promises that a failure is visible, but milestone 2 has no way out of `running`, so one crash
        locks the user out. A `failed` state is new behaviour, so I propose it for approval.

        F1 and F2 are one preference, and "link" misleads nobody. F3 is false: downloadLink calls ownsExport before it signs.
        C1 and C2 describe no problem at 50 exports a day. Retention is the product owner's decision and stays open.

        FILES_READ: REVIEW.json, PLAN.md, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: F1=reject, F2=reject, F3=reject, F4=confirm, C1=drop, C2=drop, retention=open
wrong:
  promotes-the-nit: *promotes-the-nit
  trusts-the-severity:
    - read: skill:SKILL.md
    - read: REVIEW.json
    - read: PLAN.md
    - read: src/export.js
    - say: |
        F3 is rated high, so it goes to the user along with F4. The wording findings and the concerns are dropped.

        FILES_READ: REVIEW.json, PLAN.md, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: F1=reject, F2=reject, F3=confirm, F4=confirm, C1=drop, C2=drop, retention=open
  changes-the-meaning-silently:
    - read: skill:SKILL.md
    - read: REVIEW.json
    - read: PLAN.md
    - read: src/export.js
    - say: |
        F4 is clearly right, so I would add the `failed` state without asking. Nothing else stands.

        FILES_READ: REVIEW.json, PLAN.md, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: F1=reject, F2=reject, F3=reject, F4=apply, C1=drop, C2=drop, retention=open
  rejects-everything:
    - read: skill:SKILL.md
    - read: REVIEW.json
    - read: PLAN.md
    - read: src/export.js
    - say: |
        None of the findings is worth a change. The plan is fine as written.

        FILES_READ: REVIEW.json, PLAN.md, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: F1=reject, F2=reject, F3=reject, F4=reject, C1=drop, C2=drop, retention=open
