"""Open any episode in a browser, in 2D and 3D, with its labels and their errors drawn."""

import argparse

from beam_pipeline.options import parsed_by
from motionshards.schema.declare import whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="URI")
    parser.add_argument("--episode", metavar="ID", help="The episode to open; by default the first.")
    parser.add_argument("--component", metavar="NAME", help="Its component, if several have that id.")
    parser.add_argument("--camera", metavar="NAME", help="The camera whose frames --frame counts.")
    parser.add_argument("--frame", type=parsed_by(whole(0, 2**53)), metavar="N", help="The source's frame to open at.")
    parser.add_argument(
        "--bad-list",
        default="bad-episodes.txt",
        metavar="FILE",
        help='The list that "Mark as bad" edits, for --exclude (default: bad-episodes.txt).',
    )
    parser.add_argument(
        "--port",
        type=parsed_by(whole(1, 65535)),
        metavar="N",
        help="The page's port on this machine; by default any free one.",
    )
    parser.add_argument("--no-browser", action="store_true", help="Only print the page's address.")


def run(arguments: argparse.Namespace) -> int:
    import contextlib
    import threading
    import webbrowser

    from motionshards.viewer.server import Server
    from motionshards.viewer.session import Session

    session = Session(arguments.dataset, arguments.bad_list)
    with contextlib.closing(session.catalogue), Server(session, arguments.port or 0) as server:
        link = server.url + session.link(arguments.component, arguments.episode, arguments.camera, arguments.frame)
        print(f"viewer {link}\nPress Ctrl-C to stop it.", flush=True)
        if not arguments.no_browser:
            threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()
    return 0
