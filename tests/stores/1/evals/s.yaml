skill: skill
access: write
files: { PLAN.md: "Plan {{nonce}}" }
task: Copy the plan and commit it.
arms: { baseline: { skill: none }, candidate: {}, elsewhere: { model: other } }
expect:
  - read: PLAN.md
  - ran: git commit
  - decision: { name: outcome, of: [hold, ship], is: ship }
  - file: { path: out.txt, contains: "{{nonce}}" }
  - succeeds: git log --format=%s | grep -x work
  - judge: The answer is brief.
