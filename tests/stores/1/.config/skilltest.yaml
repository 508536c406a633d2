hosts:
  agent: { command: [./agent.sh], output: events }
store: store
