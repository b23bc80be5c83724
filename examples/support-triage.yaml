# Sorts a ticket, drafts a reply in JSON, and says whether a person should read it first.
# Needs the connection `openai`.
format: 1
name: support-triage
nodes:
  hook:
    type: webhook
    path: tickets
    auth: api_key
    respond: result
    next: sort
  sort:
    type: classify
    input: "{input.text}"
    categories:
      billing: Invoices, payments and refunds
      technical: Errors, outages and how-to questions
      spam: Advertising, or nothing to do with us
    uses: {model: mini}
    next: {billing: draft, technical: draft, spam: ignored}
  draft:
    type: agent
    instructions: >-
      You draft replies to {outputs.sort.parsed.classification} tickets.
      Use the customer's language, and promise nothing that you cannot check.
    message: "{input.text}"
    uses: {model: mini, output: reply}
    next: sure
  sure:
    type: if
    condition: "{outputs.draft.parsed.confidence} > 0.8 && !{outputs.draft.parsed.urgent}"
    next: {then: send, else: review}
  send:
    type: transform
    value: {action: send, queue: "{outputs.sort.raw}", reply: "{outputs.draft.parsed.reply}"}
  review:
    type: transform
    value: {action: review, queue: "{outputs.sort.raw}", reply: "{outputs.draft.parsed.reply}"}
  ignored:
    type: transform
    value: {action: ignore}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
    reasoning: low
  reply:
    type: output_format
    fields:
      - {name: reply, type: str, description: Two or three sentences for the customer}
      - {name: urgent, type: bool, description: The customer cannot work or is losing money}
      - {name: confidence, type: num, description: From 0 to 1}
