# Static locks on the example agents and skills. They start no session and cost nothing.
why: Rules that a rewrite of a prompt could drop unnoticed.
contract:
  reviewers-on-sonnet:
    files: fixtures/examples/agents/*-reviewer.md
    frontmatter: { model: sonnet }
  reviewers-give-evidence:
    files: fixtures/examples/agents/*-reviewer.md
    section: Output
    has: evidence
  agents-do-not-dispatch:
    files: fixtures/examples/agents/*.md
    lacks: Agent tool
  dispatches-name-a-model:
    files: fixtures/examples/skills/handoff/SKILL.md
    lines: Dispatch
    has: model=
  handoff-marker:
    files: fixtures/examples/skills/handoff/SKILL.md
    section: Format
    has: HANDOFF COMPLETE
