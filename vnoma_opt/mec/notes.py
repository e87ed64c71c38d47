"""What is valid in a `mec` instance but is probably a mistake."""

from collections.abc import Sequence

from vnoma_opt.mec.types import OWN_BANDWIDTH, Slot


def notes(slots: Sequence[Slot]) -> list[str]:
    found = []
    pays = any((slot.local & (slot.energy_weight > 0)).any() for slot in slots)
    if pays and not any(slot.energy_coeff.any() for slot in slots):
        found.append(
            "energy_coeff is 0 for every device, so running locally takes no energy; "
            "was a value such as 1e-27 saved with too few decimals?"
        )
    snr = [(slot.tx_power_w * slot.signal_per_w)[slot.radio >= OWN_BANDWIDTH] for slot in slots]
    if any(each.size for each in snr) and all((each < 1e-3).all() for each in snr):
        found.append(
            "every link's signal is over 30 dB below the noise; "
            "snr_per_w is the gain divided by the noise power, not the gain alone"
        )
    return found
