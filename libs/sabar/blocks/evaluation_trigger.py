from sabar.blocks.scoring import TableTrigger


class EvaluationTrigger(TableTrigger):
    """Starts a run for each row of a data table, with its writes simulated."""
