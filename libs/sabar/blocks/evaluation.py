from sabar.blocks.scoring import ScoringBlock


class Evaluation(ScoringBlock):
    """Scores a row and writes outputs to it. Outside an evaluation, it does nothing."""
