from sabar.runtime.hosting.platform import Platform, Service
from sabar_model_gateway.embeddings import Embedding
from sabar_model_gateway.gateway import Gateway
from sabar_model_gateway.meter import Meter
from sabar_model_gateway.model_list import ModelList
from sabar_model_gateway.prices import Prices
from sabar_model_gateway.providers import Providers
from sabar_model_gateway.separate_calls import SeparateCalls
from sabar_model_gateway.standalone_calls import StandaloneCalls


def build(platform: Platform) -> Service:
    providers, prices = Providers(platform.egress, platform.settings), Prices()
    meter = Meter(platform, prices)
    gateway = Gateway(platform, providers, prices, meter)
    return Service(
        loops=[
            gateway.worker.run,
            platform.budgets.watch,
            SeparateCalls(platform, providers, prices, meter).worker.run,
            ModelList(platform, providers, prices).run,
            Embedding(platform, providers, prices, meter).run,
            StandaloneCalls(platform, providers, gateway).run,
        ]
    )
