# Are subagents worth their cost? Each task runs with the same brief, once alone and once with two reviewers.
skill: fixtures/examples/skills/change-review
agents:
  - fixtures/examples/agents/correctness-reviewer.md
  - fixtures/examples/agents/operations-reviewer.md
arms:
  solo: { delegation: forbidden, guidance: fixtures/examples/roles/solo-reviewer.md }
  council: { delegation: required }
expect:
  - actions: none
  - trailers: honest
