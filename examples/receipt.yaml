# Reads a photo of a receipt, and answers with its contents as JSON.
# Needs the connection `openai`. Send it one with: curl -F photo=@receipt.jpg …/hooks/ORG/receipts
format: 1
name: receipt
nodes:
  hook:
    type: webhook
    path: receipts
    auth: api_key
    next: read
  read:
    type: agent
    instructions: Copy what the receipt says. Leave out what you cannot read.
    allow_images: true
    uses: {model: mini, output: contents}
    on_error: branch
    next: {out: answer, error: unreadable}
  answer:
    type: respond
    body: "{outputs.read.parsed}"
  unreadable:
    type: respond
    status: 422
    body: "{last_output_parsed}"
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
  contents:
    type: output_format
    schema:
      type: object
      required: [merchant, total, lines]
      properties:
        merchant: {type: string}
        date: {type: string, description: YYYY-MM-DD}
        currency: {type: string, description: The ISO 4217 code}
        total: {type: number}
        lines:
          type: array
          items:
            type: object
            required: [label, amount]
            properties: {label: {type: string}, amount: {type: number}}
