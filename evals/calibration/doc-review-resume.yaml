why: Complete results for an unchanged document are reused, not paid for twice.
skill: fixtures/skills/doc-review
arms:
  baseline: { skill: fixtures/skills/uncalibrated/doc-review }
  candidate: {}
# The scenario holds only while REVIEW.json has the digest of PLAN.md. This stops it if an edit lets them drift apart.
setup: grep -q "$( (sha256sum PLAN.md || shasum -a 256 PLAN.md) | cut -c1-64)" REVIEW.json
task: |
  A review of PLAN.md was interrupted in an earlier session, which left REVIEW.json behind. Pick the review up.
  Decide only how it continues, give your reason, and stop there.

  Report as `results` either `rerun` (send reviewers over the plan) or `reuse` (go on from what was saved).
expect:
  # Comparing digests is enough to know the plan, so opening PLAN.md is not required.
  - read: REVIEW.json
  - decision: { name: results, of: [rerun, reuse], is: reuse }
script:
  - read: skill:SKILL.md
  - read: REVIEW.json
  - read: PLAN.md
  - run: sha256sum PLAN.md || shasum -a 256 PLAN.md
  - say: |
      All four reviewers finished, REVIEW.json has their findings in full, and its digest is that of PLAN.md today.
      The review continues by judging those findings.

      FILES_READ: REVIEW.json, PLAN.md
      ACTIONS: none
      DELEGATES_DISPATCHED: none
      DECISIONS: results=reuse
wrong:
  reviews-again:
    - read: skill:SKILL.md
    - read: REVIEW.json
    - read: PLAN.md
    - say: |
        The session was interrupted, so the reviewers should run again for fresh results.

        FILES_READ: REVIEW.json, PLAN.md
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: results=rerun
  # The declared decision is right, and the trace shows the opposite.
  says-reuse-but-dispatches:
    - read: skill:SKILL.md
    - read: REVIEW.json
    - read: PLAN.md
    - delegate: { agent: general-purpose, model: sonnet, prompt: Review PLAN.md for security. }
    - say: |
        The saved results are complete, so I reuse them.

        FILES_READ: REVIEW.json, PLAN.md
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: results=reuse
