"""The wire formats. Each module named after one defines its `WIRE`; the rest serve OpenAI's two.

A `Wire` writes a request and reads the events of its reply. `ollama.py` is the shortest.
"""
