"""An organisation's logo. Only its pixels are kept, drawn again as a small PNG."""

import base64
import io

from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from acceptance.common import blobs
from acceptance.common.errors import Refused

MOST_BYTES = 5 * 2**20
_MOST_PIXELS = 25_000_000
#: 300 dots to the inch, at the size at which a certificate prints it.
_KEPT_SIZE = (660, 180)
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF")


def plain_picture(file: blobs.Readable) -> bytes:
    """Upright, on white as on paper, cropped, and with nothing else that the file held."""
    content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise Refused(f"A logo may be at most {MOST_BYTES // 2**20} MiB. Save a smaller copy.")
    picture = _decoded(content)
    paper = Image.new("RGB", picture.size, "white")
    paper.paste(picture, mask=picture)
    inked = paper.convert("L").point(lambda level: 255 if level < 245 else 0).getbbox()
    if inked is None:
        raise Refused("This logo would not show on white paper. Choose its dark version.")
    paper.crop(inked).save(kept := io.BytesIO(), "PNG")
    return kept.getvalue()


def _decoded(content: bytes) -> Image.Image:
    too_large = f"A logo may have at most {_MOST_PIXELS // 10**6} megapixels. Save a smaller copy."
    ImageFile.LOAD_TRUNCATED_IMAGES = False  # importing WeasyPrint turns it on
    try:
        picture: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
        if picture.width * picture.height > _MOST_PIXELS:
            raise Refused(too_large)
        ImageOps.exif_transpose(picture, in_place=True)
        if picture.mode == "I;16":  # converting would turn all but its darkest greys white
            picture = picture.point(lambda level: level / 256)
        picture = picture.convert("RGBA")
    except Image.DecompressionBombError:
        raise Refused(too_large) from None
    except UnidentifiedImageError:
        raise Refused(
            "This is not a PNG, JPEG, WebP or GIF picture. If your logo is an SVG or a PDF, "
            "export it as a PNG."
        ) from None
    except (OSError, SyntaxError, ValueError):
        raise Refused("This picture is damaged or cut short. Save it again as a PNG.") from None
    picture.thumbnail(_KEPT_SIZE)
    return picture


def data_address(sha256: str) -> str:
    """For a page or a PDF to hold the picture itself, so that it needs no address of its own."""
    content = blobs.verified_path(sha256).read_bytes()
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"
