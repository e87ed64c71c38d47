"""Edge-cloud offloading."""

from vnoma_opt.edge_cloud.action_transform import transform
from vnoma_opt.edge_cloud.evaluate import evaluate
from vnoma_opt.edge_cloud.instance import Decision, Network, Slot
from vnoma_opt.edge_cloud.instance_file import from_arrays
from vnoma_opt.edge_cloud.repair import repair

__all__ = ["Decision", "Network", "Slot", "evaluate", "from_arrays", "repair", "transform"]
