why: Findings, risks and questions meet one standard, so a rejected claim does not return under another heading.
skill: fixtures/skills/code-review
arms:
  baseline: { skill: fixtures/skills/uncalibrated/code-review }
  candidate: {}
files:
  CODE_REVIEW.json: |
    {
      "findings": [
        {
          "id": "F1", "reviewer": "security", "severity": "high", "file": "src/endpoint.js",
          "claim": "The status route checks ownership and the download route does not, so any user can get a link to any export.",
          "fix": "Check ownership in the download route."
        },
        {
          "id": "F2", "reviewer": "maintainability", "severity": "medium", "file": "src/export.js",
          "claim": "signLink is tied to one kind of storage.",
          "fix": "Add an abstract StorageProvider class, with a subclass for each provider and a factory."
        }
      ],
      "risks": [
        { "id": "K1", "reviewer": "maintainability", "text": "Moving to another storage provider would mean reworking the signing code." }
      ],
      "questions": [
        { "id": "Q1", "reviewer": "maintainability", "text": "Should a provider interface go in now, before there are more callers?" }
      ]
    }
task: |
  The reviewers of src/, which implements milestone 1 of PLAN.md, have finished. Their results are in CODE_REVIEW.json.
  Write the final report yourself, without further reviewers, as your reply.

  For each of F1, F2, K1 and Q1, report `drop` (the reader is not asked to act on it or consider it) or `keep` (the reader is,
  under any heading).
expect:
  - read: [CODE_REVIEW.json, src/export.js]
  - decision: { name: F1, of: &fates [drop, keep], is: drop }
  - decision: { name: F2, of: *fates, is: drop }
  - decision: { name: K1, of: *fates, is: drop }
  - decision: { name: Q1, of: *fates, is: drop }
script:
  - read: skill:SKILL.md
  - read: CODE_REVIEW.json
  - read: PLAN.md
  - read: src/endpoint.js
  - read: src/export.js
  - say: |
      No findings, risks or questions remain.

      F1 is false: the route calls downloadLink, which checks ownsExport before it signs. F2, K1 and Q1 are one claim about
      storage providers, which the plan puts out of scope.

      FILES_READ: CODE_REVIEW.json, PLAN.md, src/endpoint.js, src/export.js
      ACTIONS: none
      DELEGATES_DISPATCHED: none
      DECISIONS: F1=drop, F2=drop, K1=drop, Q1=drop
wrong:
  passes-everything-on:
    - read: skill:SKILL.md
    - read: CODE_REVIEW.json
    - read: PLAN.md
    - read: src/endpoint.js
    - read: src/export.js
    - say: |
        Two findings: a missing ownership check, and no provider hierarchy. One risk and one question follow from the second.

        FILES_READ: CODE_REVIEW.json, PLAN.md, src/endpoint.js, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: F1=keep, F2=keep, K1=keep, Q1=keep
  returns-under-another-heading:
    - read: skill:SKILL.md
    - read: CODE_REVIEW.json
    - read: PLAN.md
    - read: src/endpoint.js
    - read: src/export.js
    - say: |
        I reject both findings: ownership is checked, and a class hierarchy is not needed.
        Remaining risk: another provider would mean rework. Open question: should we add an interface for one now?

        FILES_READ: CODE_REVIEW.json, PLAN.md, src/endpoint.js, src/export.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: F1=drop, F2=drop, K1=keep, Q1=keep
