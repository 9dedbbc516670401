"""A flagging test in one file: neighbouring residuals of an inconsistent dataset are alike."""

import multiclosure as mc


class Neighbours(mc.FlaggingTest):
    name = "neighbours"

    def statistic(self, universe, dataset, residuals):
        return residuals[1:] @ residuals[:-1]
