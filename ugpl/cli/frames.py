"""`ugpl frames` writes frames to draw on."""

from argparse import Namespace

from ugpl.api.frames import write_frames


def frames(options: Namespace) -> None:
    write_frames(
        options.source, options.out, options.every, [x for each in options.at for x in each]
    )
    print(f"The frames are in {options.out}. Give each mask its frame's name.")
