"""Remake docs/race.gif from the gallery's opening recording.

python -m scripts.data.readme_animation
"""

import io

from PIL import Image

from scripts.serving import ROOT, chromium, serve

FRAMES = 16
SLIDER_PLACES = 2000
SIZE = (1200, 750)


def main() -> None:
    frames = []
    with serve("--model", "smollm2-135m") as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(server.url)
        page.wait_for_selector(".track-row")
        page.wait_for_selector(".status:not([hidden])", state="detached", timeout=300_000)
        for frame in range(1, FRAMES + 1):
            place = SLIDER_PLACES * frame // FRAMES
            page.get_by_label("Playback position").fill(str(place))
            page.evaluate("document.activeElement.blur()")
            page.wait_for_timeout(700)  # The charts redraw after the track does.
            frames.append(Image.open(io.BytesIO(page.screenshot())).resize(SIZE, Image.Resampling.LANCZOS))
    width, height = SIZE
    # The frames are quantised as one picture, so that they share a palette.
    strip = Image.new("RGB", (width, height * FRAMES))
    for i, picture in enumerate(frames):
        strip.paste(picture, (0, i * height))
    strip = strip.quantize(255, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    sequence = [FRAMES - 1, *range(FRAMES - 1)]  # Where animations do not play, readers see the finished race.
    first, *rest = (strip.crop((0, i * height, width, (i + 1) * height)) for i in sequence)
    durations = [5000 if i == FRAMES - 1 else 600 for i in sequence]
    first.save(ROOT / "docs/race.gif", save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)


if __name__ == "__main__":
    main()
