"""An H100 as XLA's compiler sees it. `h100.txtpb` has the card's figures, from openxla/xla's `h100_sxm.txtpb`."""

from functools import cache
from pathlib import Path

import jax
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import DTypeLike

from jaxlogreg.rows.placement import EVERYWHERE, RESIDENT_SHARE, mesh_of

CAPACITY = RESIDENT_SHARE * 50e9  # JAX takes 60 GB of the card, and the largest x here is 10 GB


@cache
def mesh(cards: int) -> Mesh:
    jax.devices()  # discovers the plug-in
    card = Path(__file__).with_name("h100.txtpb").read_text()
    return mesh_of(topologies.get_topology_desc(platform="cuda", target_config=card, topology=f"1x1x{cards}").devices)


def array(
    shape: tuple[int, ...], dtype: DTypeLike = float, spec: PartitionSpec = EVERYWHERE, cards: int = 1
) -> jax.ShapeDtypeStruct:
    """Stands for an array on the cards, and takes no memory."""
    return jax.ShapeDtypeStruct(shape, dtype, sharding=NamedSharding(mesh(cards), spec))


def compiled(lowered: jax.stages.Lowered) -> jax.stages.Compiled:
    return lowered.compile({"xla_gpu_autotune_level": 0})  # tuning would time the candidates on a card
