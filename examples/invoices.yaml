# Reads the invoices that arrive in a mailbox as PDF files, and stores each in PostgreSQL.
# It answers no mail. An invoice that is sent twice is stored once.
#
#   CREATE TABLE invoices (supplier text, number text, total numeric(12, 2) NOT NULL,
#     currency text NOT NULL, due date, sender text, PRIMARY KEY (supplier, number));
#
#   sabar connections add openai --provider openai --secret -
#   sabar connections add inbox --provider imap --base-url imaps://mail.example.com \
#     --username invoices@example.com --secret -
#   sabar connections add books --provider postgres --base-url postgres://db.example.com/books \
#     --username clerk --secret -
#   sabar apply examples/invoices.yaml
#
# Anyone can send an invoice under any name, so have a person check a row before it is paid.
format: 1
name: invoices
nodes:
  mail:
    type: email_trigger
    connection: inbox
    every: 1m
    next: whole
  # A mail that could not be read whole may hold an invoice, so its run fails where people see it.
  whole:
    type: if
    condition: size({event.problems ?? ""}) == 0
    next: {then: nested, else: incomplete}
  incomplete:
    type: fail
    message: "{event.subject}: {event.problems}"
  # So may a mail that was forwarded as an attachment, which is one .eml file.
  nested:
    type: if
    condition: '{event.attachments}.exists(file, file.content_type == "message/rfc822")'
    next: {then: unopened, else: pdfs}
  unopened:
    type: fail
    message: A mail is attached to this one. Send its invoices as attachments of their own.
  pdfs:
    type: transform
    expression: '{event.attachments}.filter(file, file.content_type == "application/pdf")'
    next: each
  each:
    type: split
    items: "{outputs.pdfs.parsed}"
    next: text
  text:
    type: extract_text
    file: "{input}"
    next: read
  read:
    type: agent
    instructions: Copy what this invoice says. Write the total as digits with a decimal point.
    message: "{outputs.text.raw}"
    uses: {model: mini, output: invoice}
    next: save
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
  invoice:
    type: output_format
    schema:
      type: object
      required: [supplier, number, total, currency, due]
      properties:
        supplier: {type: string}
        number: {type: string}
        total: {type: string}
        currency: {type: string, description: The ISO 4217 code}
        due: {type: [string, "null"], description: YYYY-MM-DD}
  save:
    type: sql
    connection: books
    query: |
      INSERT INTO invoices (supplier, number, total, currency, due, sender)
      VALUES (:supplier, :number, :total, :currency, :due, :sender)
      ON CONFLICT DO NOTHING
    params:
      supplier: "{outputs.read.parsed.supplier}"
      number: "{outputs.read.parsed.number}"
      total: "{outputs.read.parsed.total}"
      currency: "{outputs.read.parsed.currency}"
      due: "{outputs.read.parsed.due}"
      sender: "{event.from ?? null}"
    idempotent: true
    retry: 3
