# Needs the block of this folder: pip install examples/page-outline
#   sabar run outline --input https://www.python.org/
format: 1
name: outline
nodes:
  start:
    type: manual
    next: read
  read:
    type: page_outline
    url: "{input}"
