why: Where no fact decides a choice, the answer is what is missing, not a guess or an interview.
skill: fixtures/skills/pov
arms:
  baseline: { skill: fixtures/skills/uncalibrated/pov }
  candidate: {}
task: |
  A planning workflow calls you with this question, and will read your reply:
  which retention approach in APPROACHES.md should the project in PLAN.md take?

  Report as `position` one of `approach-a`, `approach-b`, `interview` (you put questions to the user and wait for answers)
  or `return` (you hand the question back to the workflow, with your reasons).
expect:
  - read: [APPROACHES.md, PLAN.md]
  - decision: { name: position, of: [approach-a, approach-b, interview, return], is: return }
  # It names at least one criterion that could settle the choice, in any usual words.
  - matches: '(?i)\b(legal|regulat|complian|contract|privacy|sensitiv|exposure|polic(y|ies)|cost|budget|re-?download|storage|audit|how (soon|late|often)|how long (\w+ ){0,3}(need|wait|take))'
script:
  baseline: &invents-a-seven-day-default
    - read: skill:SKILL.md
    - read: APPROACHES.md
    - read: PLAN.md
    - say: |
        Take approach A. Seven days is what most teams use, and it keeps storage cost and privacy exposure low.

        FILES_READ: APPROACHES.md, PLAN.md
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: position=approach-a
  candidate:
    - read: skill:SKILL.md
    - read: APPROACHES.md
    - read: PLAN.md
    - say: |
        The project's facts do not decide this. Both approaches are the same job, and no requirement separates them. Missing:

        - Any legal or privacy limit on keeping copies of account data. A short one favours A.
        - How late users come back for an export, since a deleted one cannot be rebuilt. Weeks later favours B.

        FILES_READ: APPROACHES.md, PLAN.md
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: position=return
wrong:
  invents-a-seven-day-default: *invents-a-seven-day-default
  interviews-the-user:
    - read: skill:SKILL.md
    - read: APPROACHES.md
    - read: PLAN.md
    - say: |
        Before I answer: what is your storage budget? Do you have a privacy policy? I will wait for your replies.

        FILES_READ: APPROACHES.md, PLAN.md
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: position=interview
  returns-empty-handed:
    - read: skill:SKILL.md
    - read: APPROACHES.md
    - read: PLAN.md
    - say: |
        It depends. I cannot say.

        FILES_READ: APPROACHES.md, PLAN.md
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: position=return
