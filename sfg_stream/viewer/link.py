"""How a graph's own viewer reaches its gateway: as an outside subscriber would, so that it can't hold the graph up."""

from sfg_stream.bus.endpoints import tcp_address
from sfg_stream.runtime.graph import Graph


def viewer_endpoint(graph: Graph) -> str:
    """Beside the gateway's own endpoint: a socket of a like name, or the port after the last node's."""
    beside = graph.endpoint(graph.nodes["gateway"])
    if tcp_address(beside):
        return f"{beside.rpartition(':')[0]}:{graph.config.base_port + len(graph.nodes)}"
    return f"{beside}-view"
