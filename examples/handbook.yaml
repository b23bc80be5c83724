# Answers from your documents and from what is attached to the chat, and says where it read it.
# Needs the connection `openai`. Give it documents with `sabar documents add handbook FOLDER`,
# then talk to it with `sabar chat handbook`.
format: 1
name: handbook
nodes:
  chat:
    type: chat_trigger
    next: helper
  helper:
    type: agent
    instructions: >-
      Search before you answer, and answer only from the passages. Name the file and the place of
      each fact. If the passages do not say, try other words once, then say that you do not know.
    uses: {model: mini, tools: [search]}
  mini:
    type: chat_model
    connection: openai
    model: gpt-5.4-mini
  search:
    type: file_search
    # To find passages by meaning too:
    # embeddings: {connection: openai, model: text-embedding-3-small}
