"""Tiny one-slot instances with zeros, ties, dead links, tight limits and rescaled units."""

import numpy as np
from hypothesis import strategies as st

import vnoma_opt

units = st.sampled_from([1.0, 1.0, 1.0, 1e-7, 1e5])


def _array(draw, shape, values):
    """Mostly from a short list, which makes ties; sometimes nudged, which breaks them."""
    count = int(np.prod(shape))
    drawn = np.array(draw(st.lists(st.sampled_from(values), min_size=count, max_size=count)), float)
    if draw(st.booleans()):
        drawn *= np.random.default_rng(draw(st.integers(0, 999))).uniform(0.7, 1.3, count)
    return drawn.reshape(shape)


@st.composite
def noma_instances(draw, most_vehicles=4):
    vehicles = draw(st.sampled_from([*range(most_vehicles, 0, -1), most_vehicles]))
    stations, subchannels = draw(st.sampled_from([2, 2, 1])), draw(st.sampled_from([2, 1]))
    joule, second, bit = draw(units), draw(units), draw(st.sampled_from([1.0, 1.0, 1e-8, 1e3]))
    gains = [1e-11, 1e-12, 1e-12, 1e-13, 1e-10, 0]
    gain = _array(draw, (vehicles, stations, subchannels), gains)
    return vnoma_opt.noma.from_arrays(
        gain=gain,
        data_bits=_array(draw, vehicles, [2e7, 3e7, 1e7, 4e7, 2e7, 0]) * bit,
        cycles_per_bit=_array(draw, vehicles, [50, 50, 30]) / bit,
        deadline_s=_array(draw, vehicles, [2.5, 10, 2, 1.5, 1]) * second,
        station_cpu_hz=_array(draw, stations, [1e9, 8e9, 2e9, 1.5e9, 0]) / second,
        cache_bits=_array(draw, stations, [3e7, 0, 2e7, 5e7, 0]) * bit,
        vehicle_cpu_hz=_array(draw, vehicles, [1e9, 1e9, 1.5e9, 5e8]) / second,
        tx_power_w=_array(draw, vehicles, [0.2, 0.2, 0.05, 0.4]) * joule / second,
        energy_coeff=draw(st.sampled_from([1e-27, 1e-27, 1e-28, 1e-21])) * joule * second**2,
        bandwidth_hz=1e7 * subchannels * bit / second,
        max_per_subchannel=draw(st.sampled_from([2, 3, 1])),
        noise_dbm_per_hz=-174 + 10 * np.log10(joule / bit),
        backhaul_bps=draw(st.sampled_from([1e8, 1e9, 2e7, 0])) * bit / second,
    )


@st.composite
def edge_cloud_instances(draw, most_tasks=4):
    tasks = draw(st.sampled_from([*range(most_tasks, -1, -1), most_tasks, most_tasks]))
    rsus = draw(st.sampled_from([2, 2, 1]))
    joule, second = draw(units), draw(units)
    watt = joule / second
    return vnoma_opt.edge_cloud.from_arrays(
        rsu=draw(st.lists(st.integers(0, rsus - 1), min_size=tasks, max_size=tasks)),
        gain=_array(draw, tasks, [1e-10, 1e-9, 1e-8] * 6 + [0]),
        data_bits=_array(draw, tasks, [3e6, 2e6, 4e6, 3e6, 0]),
        cycles=_array(draw, tasks, [4e8, 2e8, 9e8, 4e8, 8e8, 0]),
        deadline_s=_array(draw, tasks, [0.3, 2, 0.2, 0.5, 0.15]) * second,
        tx_power_w=0.5 * watt,
        rsu_cpu_hz=_array(draw, rsus, [8e9, 3e10, 4e9, 8e9, 0]) / second,
        rsu_bandwidth_hz=_array(draw, rsus, [2e7, 1e7] * 6 + [0]) / second,
        cloud_cpu_hz=draw(st.sampled_from([1e11, 1e10, 0])) / second,
        rsu_power_w=_array(draw, rsus, [5, 5, 1, 0]) * watt,
        cloud_power_w=draw(st.sampled_from([20, 2, 0])) * watt,
        rsu_link_bps=draw(st.sampled_from([1e8, 1e8, 2e7, 0])) / second,
        rsu_link_power_w=draw(st.sampled_from([2, 0])) * watt,
        cloud_link_bps=draw(st.sampled_from([2e7, 1e8])) / second,
        cloud_link_power_w=draw(st.sampled_from([2, 0])) * watt,
        noise_w=1e-13 * watt,
    )
