"""Size limits. Each is a setting, and a refusal names it."""

from pydantic import BaseModel, Field, PositiveInt

from sabar.contracts.failures import SabarError

MB = 1024 * 1024


class Limits(BaseModel):
    max_body_bytes: PositiveInt = 10 * MB
    max_file_bytes: PositiveInt = 50 * MB
    max_value_bytes: PositiveInt = 16 * MB
    max_workflow_bytes: PositiveInt = 1 * MB
    # The JSON parser stops at 200 levels, and Sabar's own envelopes add a few.
    max_nesting: int = Field(100, gt=0, le=150)
    max_backlog_runs: PositiveInt = 250_000
    max_nodes: PositiveInt = 500
    max_split_items: PositiveInt = 10_000
    max_run_steps: PositiveInt = 100_000
    max_run_bytes: PositiveInt = 2048 * MB
    max_state_bytes: PositiveInt = 256 * MB
    max_fork_bytes: PositiveInt = 64 * MB
    max_depth: PositiveInt = 8
    max_history_chars: PositiveInt = 400_000
    max_sandbox_seconds: PositiveInt = 300
    max_sandbox_memory_bytes: PositiveInt = 1024 * MB
    max_sandbox_processes: PositiveInt = 64
    max_sandbox_disk_bytes: PositiveInt = 128 * MB
    # A workspace's list is one MongoDB document.
    max_sandbox_files: int = Field(1000, gt=0, le=5000)
    max_sandbox_output_bytes: PositiveInt = 1 * MB
    max_table_rows: PositiveInt = 10_000
    max_table_columns: int = Field(100, gt=0, le=1000)
    # A row is one MongoDB document.
    max_table_row_bytes: int = Field(256 * 1024, gt=0, le=8 * MB)
    max_table_unpacked_bytes: PositiveInt = 256 * MB
    max_table_file_seconds: PositiveInt = 60
    max_table_file_memory_bytes: PositiveInt = 2048 * MB
    max_store_keys: PositiveInt = 100_000
    # A value and the answer that repeats it are one MongoDB document.
    max_store_value_bytes: int = Field(256 * 1024, gt=0, le=4 * MB)
    max_documents: PositiveInt = 1000
    max_document_chars: PositiveInt = 10_000_000
    max_attached_chars: PositiveInt = 120_000
    max_indexing_seconds: PositiveInt = 120
    max_indexing_bytes: PositiveInt = 2048 * MB
    max_search_passages: PositiveInt = 100_000
    max_description_bytes: PositiveInt = 100 * MB
    max_description_seconds: PositiveInt = 120
    max_description_memory_bytes: PositiveInt = 2048 * MB
    outage_wait_seconds: float = Field(3600, ge=0, le=30 * 86400)

    def exceeded(self, limit: str, subject: str) -> SabarError:
        value = getattr(self, limit)
        units = {"max_nesting": "levels of nesting", "max_depth": "nested workflows"}
        unit = units.get(limit, limit.rpartition("_")[2])
        return SabarError(
            "too_large" if unit == "bytes" else "limit_exceeded",
            f"{subject} is over the limit of {value:,} {unit} (SABAR_{limit.upper()})",
        )
