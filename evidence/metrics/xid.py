"""What NVIDIA's Xid codes mean. The facts are from NVIDIA's "Xid Errors" manual."""

_PROGRAM = "That is usually the program's fault, and rarely the card's."
_MEANINGS = {
    13: f"The graphics engine hit an exception, such as a bad address. {_PROGRAM}",
    31: f"A program touched GPU memory that was not its own. {_PROGRAM}",
    32: "The command stream from the driver was corrupt. Suspect the PCIe link.",
    38: "The driver's firmware reported an error.",
    43: "The GPU stopped a program that had faulted. The card itself is still sound.",
    45: "The driver cleaned up after a program that was ended. Look at what came before it.",
    48: "Memory had an error that ECC could not correct. Results since then may be wrong.",
    61: "An internal controller raised a warning. The card may need a reset.",
    62: "An internal controller halted. The card needs a reset.",
    63: "A faulty part of the memory was marked to be replaced by a spare at the next reset.",
    64: "A faulty part of the memory could not be replaced by a spare. Suspect the card.",
    68: "The video decoder hit an exception.",
    69: "The graphics engine was given an invalid command.",
    74: "An NVLink had an error. Suspect the link, or the device at its other end.",
    79: "The card dropped off the PCIe bus. Suspect its power, heat, seating or riser.",
    92: "ECC is correcting memory errors at a high rate.",
    94: "Memory had an error that ECC could not correct. It harmed only the program that used it.",
    95: "Memory had an error that ECC could not correct or contain. The card needs a reset.",
    109: "A switch between programs on the GPU timed out.",
    119: "The card's system processor did not answer the driver in time.",
    120: "The card's system processor reported an error.",
    121: "An error on the link between the GPU and a Grace CPU was corrected.",
    140: "The driver could not recover from a memory error. The card needs a reset.",
    143: "The card failed to initialise.",
    154: "The driver states which recovery an earlier Xid needs, such as a reset or a reboot.",
    **dict.fromkeys(range(144, 151), "A fifth-generation NVLink had an error."),
}


def explain(code: object) -> str:
    known = _MEANINGS.get(int(str(code))) if str(code).isdecimal() else None
    return f"Xid {code}: {known or 'See NVIDIA’s list of Xid errors.'}"
