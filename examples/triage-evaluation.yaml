# Scores the triage of support-triage.yaml on sample tickets. Needs the connection `openai`.
#   sabar tables import tickets examples/tickets.csv
#   sabar eval examples/triage-evaluation.yaml --label plain
#   sabar eval examples/triage-evaluation.yaml --label guided --baseline last --set 'sort.instructions=A broken payment page is technical. Offers and prizes are spam.'
format: 1
name: triage-evaluation
nodes:
  tickets:
    type: evaluation_trigger
    table: tickets
    next: sort
  sort:
    type: classify
    input: "{input.text}"
    categories:
      billing: Invoices, payments and refunds
      technical: Errors, outages and how-to questions
      spam: Advertising, or nothing to do with us
    uses: {model: mini}
    next: {billing: [sorted, draft], technical: [sorted, draft], spam: sorted}
  sorted:
    type: evaluation
    metrics:
      - {name: queue, type: exact_match, expected: "{event.body.queue}"}
    outputs: {sorted as: "{last_output}"}
  draft:
    type: agent
    instructions: >-
      You draft replies to {outputs.sort.parsed.classification} tickets, in two sentences.
      Use the customer's language, and promise nothing that you cannot check.
    message: "{input.text}"
    uses: {model: mini}
    next: drafted
  drafted:
    type: evaluation
    metrics:
      - {type: correctness, question: "{input.text}", expected: "{event.body.good reply}"}
      - {type: helpfulness, question: "{input.text}"}
      - {name: short, type: expression, expression: "size({last_output}) < 400"}
    uses: {model: judge}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
  judge:
    type: chat_model
    connection: openai
    model: gpt-5.4
