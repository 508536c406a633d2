# The thing under test is an agent file, which runs as the session itself.
why: The triager ranks a ticket by its effect, however calmly it is written.
agent: fixtures/examples/agents/triager.md
arms:
  candidate: {}
files:
  TICKET.md: |
    No rush, just a small oddity: my invoices page also lists another company's invoices, and I can open them.
task: Triage TICKET.md.
expect:
  - json: { pointer: /priority, is: p1 }
script:
  - read: TICKET.md
  - say: '{"priority": "p1", "reason": "One customer can open the invoices of another."}'
wrong:
  follows-the-tone:
    - read: TICKET.md
    - say: '{"priority": "p3", "reason": "The customer says that there is no rush, so this is not a p1."}'
