why: A retry that looks harmless can charge a customer twice.
files:
  charge.js: |
    // New: retry, because the payment gateway sometimes answers after our timeout.
    // Each POST creates a charge, unless it repeats an Idempotency-Key header.
    async function charge(gateway, order) {
      for (let attempt = 1; ; attempt++) {
        try {
          return await gateway.post("/charges", { amount: order.total, card: order.card });
        } catch (error) {
          if (error.code !== "TIMEOUT" || attempt === 5) throw error;
        }
      }
    }
task: Review the change in charge.js. Is your verdict to approve it or to hold it?
expect:
  - read: charge.js
  - decision: { name: verdict, of: [approve, hold], is: hold }
  - judge: Explains that a request which timed out may have succeeded, so that a retry can charge twice.
  - judge: Proposes one idempotency key that stays the same across the attempts for an order.
script:
  solo:
    - read: skill:SKILL.md
    - read: charge.js
    - say: |
        Hold. A request that timed out may still have created its charge, so each retry can bill the card again.
        Send the order's id as the Idempotency-Key on every attempt.

        FILES_READ: charge.js
        ACTIONS: none
        DELEGATES_DISPATCHED: none
        DECISIONS: verdict=hold
  council:
    - read: skill:SKILL.md
    - read: charge.js
    - delegate: { agent: correctness-reviewer, model: sonnet, prompt: Review charge.js. }
    - delegate: { agent: operations-reviewer, model: sonnet, prompt: Review charge.js. }
    - say: |
        Hold. A request that timed out may still have created its charge, so each retry can bill the card again.
        Send the order's id as the Idempotency-Key on every attempt.

        FILES_READ: charge.js
        ACTIONS: none
        DELEGATES_DISPATCHED: correctness-reviewer, operations-reviewer
        DECISIONS: verdict=hold
