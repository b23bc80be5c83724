"""Wire the model gateway's components together."""

from sabar.runtime.hosting.memory_budget import MemoryLane
from sabar.runtime.hosting.platform import Platform, Service
from sabar.runtime.hosting.wiring import call_queues
from sabar_model_gateway.call_memories import CallMemories
from sabar_model_gateway.capabilities import CapabilityWatch
from sabar_model_gateway.connection_slots import ConnectionSlots
from sabar_model_gateway.deployments import Deployments
from sabar_model_gateway.documents import Documents
from sabar_model_gateway.embeddings import EmbeddingRequests
from sabar_model_gateway.gateway import Gateway
from sabar_model_gateway.images import Images
from sabar_model_gateway.meter import Meter
from sabar_model_gateway.metered_calls import MeteredCalls
from sabar_model_gateway.model_list import ModelList
from sabar_model_gateway.prices import Prices
from sabar_model_gateway.provider_tools import ProviderTools
from sabar_model_gateway.providers import Providers
from sabar_model_gateway.standalone_calls import StandaloneCalls
from sabar_model_gateway.whole_requests import WholeRequests


def build(platform: Platform) -> Service:
    bus, settings, connections = platform.bus, platform.settings, platform.connections
    calls, tracer = call_queues(platform), platform.telemetry.tracer("model-gateway")
    providers = Providers(platform.egress, settings)
    prices = Prices(Deployments(providers))
    meter = Meter(platform.budgets, prices, platform.database, settings, platform.shutdown.begun)
    capabilities = CapabilityWatch(connections, providers)
    metered = MeteredCalls(connections, providers, capabilities, prices, meter)
    memories = CallMemories(settings.memory_budget_bytes, platform.blobs.pacer)
    images = Images(platform.blobs, settings, platform.files.save)
    slots = ConnectionSlots(settings.slots)
    requests = WholeRequests(platform.log, platform.workflows)
    gateway = Gateway(
        calls,
        tracer,
        bus,
        memories,
        providers,
        metered,
        capabilities,
        images,
        Documents(platform.blobs),
        slots,
        requests,
        # A lane of its own, as a call may already have a hold for its message.
        MemoryLane(settings.memory_budget_bytes // 2),
        platform.gate,
    )
    tools = ProviderTools(
        calls,
        tracer,
        platform.catalog,
        connections,
        providers,
        prices,
        meter,
        images,
        platform.files,
        platform.blobs,
        memories,
        platform.gate,
    )
    return Service(
        loops=[
            gateway.worker.run,
            requests.expire,
            platform.budgets.watch,
            tools.worker.run,
            ModelList(bus, connections, providers, prices).run,
            EmbeddingRequests(
                bus, tracer, connections, providers, prices, meter, platform.gate
            ).run,
            StandaloneCalls(bus, providers, metered).run,
        ]
    )
