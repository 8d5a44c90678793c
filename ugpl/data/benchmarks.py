"""These are the benchmarks' oddities, and their official splits for copies that have no lists."""

import re
from pathlib import Path

from ugpl.data.names import folded


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


DAVIS_TRAIN = _names("""
    bear bmx-bumps boat breakdance-flare bus car-turn dance-jump dog-agility drift-turn elephant
    flamingo hike hockey horsejump-low kite-walk lucia mallard-fly mallard-water motocross-bumps
    motorbike paragliding rhino rollerblade scooter-gray soccerball stroller surf swing tennis
    train
""")
DAVIS_VAL = _names("""
    blackswan bmx-trees breakdance camel car-roundabout car-shadow cows dance-twirl dog
    drift-chicane drift-straight goat horsejump-high kite-surf libby motocross-jump
    paragliding-launch parkour scooter-black soapbox
""")
FBMS_TRAIN = _names("""
    bear01 bear02 cars2 cars3 cars6 cars7 cars8 cars9 cats02 cats04 cats05 cats07 ducks01 horses01
    horses03 horses06 lion02 marple1 marple10 marple11 marple13 marple3 marple5 marple8 meerkats01
    people04 people05 rabbits01 rabbits05
""")
FBMS_TEST = _names("""
    camel01 cars1 cars10 cars4 cars5 cats01 cats03 cats06 dogs01 dogs02 farm01 giraffes01 goats01
    horses02 horses04 horses05 lion01 marple12 marple2 marple4 marple6 marple7 marple9 people03
    people1 people2 rabbits02 rabbits03 rabbits04 tennis
""")
SEGTRACK_SCORED = _names("""
    birdfall bird_of_paradise bmx cheetah drift frog girl hummingbird monkey monkeydog parachute
    soldier worm
""")

# What is trained on, and what is scored. ViSal and MCL are scored whole.
SPLITS = {
    "DAVIS-2016": (DAVIS_TRAIN, DAVIS_VAL),
    "FBMS": (FBMS_TRAIN, FBMS_TEST),
    "SegTrack-V2": (SEGTRACK_SCORED | {"penguin"}, SEGTRACK_SCORED),
}

DAVSOD_SEQUENCE = re.compile(r"select_\d{4}")
DUTS_IMAGE = re.compile(r"ilsvrc20\d\d_[a-z]+_\d{8}|n\d{8}_\d+|sun_[a-z]{16}")


def usual_conventions(layout: str, sequence: str) -> dict[str, object]:
    """Return what a benchmark's own sequence means, so that it needs no `ugpl.yaml`."""
    name = folded(sequence)
    if layout == "DAVSOD" and DAVSOD_SEQUENCE.fullmatch(name):  # saliency comes and goes there
        return {"published": True}
    if layout == "SegTrack-V2" and name in SPLITS[layout][0]:
        return {"missing_objects": "absent", "spare_masks": name == "worm"}
    return {}


def is_published_still(mask: Path) -> bool:
    """Say whether a mask is one of DUTS's or ECSSD's."""
    in_ecssd = folded(mask.parent.name) == "ground_truth_mask"
    return in_ecssd or bool(DUTS_IMAGE.fullmatch(folded(mask.stem)))
