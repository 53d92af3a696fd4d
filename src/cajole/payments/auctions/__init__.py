"""Side payments in auctions: closed forms, policies, bounds and the audit."""

from cajole.payments.auctions.prediction import Prediction, predict

__all__ = ["Prediction", "predict"]
