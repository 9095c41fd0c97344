"""What the entries of a BMC's event log mean, in the words that ipmitool gives IPMI's tables."""

import re

from evidence.formats.reader import snake_case

_SENSOR_TYPES = (
    "Temperature|Voltage|Current|Fan|Physical Security|Platform Security|Processor|Power Supply"
    "|Power Unit|Cooling Device|Other FRU|Other|Memory|Drive Slot / Bay|Drive Slot"
    "|POST Memory Resize|System Firmwares?(?: Error| Progress)?|Event Logging Disabled"
    "|Watchdog ?[12]|System Event|Critical Interrupt|Button(?: / Switch)?|Module / Board"
    "|Microcontroller(?: / Coprocessor)?|Add-in Card|Chassis|Chip Set|Cable / Interconnect"
    "|Terminator|System Boot Initiated|Boot Error|OS Boot|OS Critical Stop|OS Stop/Shutdown"
    "|Slot / Connector|System ACPI Power State|Platform Alert|Entity Presence|Monitor ASIC|LAN"
    "|Management Subsys(?:tem)? Health|Battery|Session Audit|Version Change|FRU State|OEM"
    "|Linux kernel panic"
)
_SENSOR_TYPE = re.compile(rf"(?:{_SENSOR_TYPES})\b", re.IGNORECASE)
_FAULT = re.compile(
    r"(?:Lower|Upper) (?:Critical|Non-recoverable)|Transition to (?:Critical|Non-recoverable)"
    r"|Redundancy Lost|Non-Redundant: (?:Insufficient|Sufficient from Redundant)"
    r"|IERR|Thermal Trip|FRB[123]/|SM BIOS Uncorrectable|Uncorrectable|Configuration Error"
    r"|Config Error|Failure detected|(?:Power Supply )?AC (?:lost|out-of-range)"
    r"|(?:240VA|Interlock) power down|Soft[- ]power control failure"
    r"|Parity(?! Check)|Memory Scrub Failed|Memory Device Disabled|Critical Overtemperature"
    r"|Drive Fault|In (?:Critical|Failed) Array|Rebuild Aborted"
    r"|No (?:usable )?system memory|Unrecoverable|BIOS corruption|CPU (?:voltage|speed) mismatch"
    r"|Undetermined system hardware failure|Bus (?:Timeout|Uncorrectable|Fatal)|PCI [PS]ERR"
    r"|I/O Channel check NMI|Fatal NMI|Run-time critical stop|Error during system startup"
    r"|Fault Status|(?:Sensor|FRU) failure|Failed\b|Linux kernel panic",
    re.IGNORECASE,
)
_ROUTINE = re.compile(
    r"(?:Terminator )?Presence detected|(?:Device |Drive )?Present\b|Device (?:Enabled|Installed)"
    r"|Log area reset/cleared|Fully Redundant|Predictive Failure Deasserted|State Deasserted"
    r"|Limit Not Exceeded|Performance Met|Informational|Connected|Hot Spare|Heartbeat$"
    r"|Transition to (?:OK|Idle|Active|Busy|Running|On Line)|D[0-3] Power State"
    r"|Initiated by|OS initiated|System Restart|User requested PXE boot|(?:\S+ )?boot completed"
    r"|Installation (?:started|completed)|OS graceful|OEM System boot event|System boot initiated"
    r"|Timestamp Clock Sync|System Reconfigured|Entry added to auxiliary log"
    r"|(?:Power|Sleep|Reset) Button pressed|Power off/down|Identify Status"
    r"|S[0-5][/:]|G[13]: |Sleeping in|Legacy O(?:N|FF) state|Session (?:de)?activated"
    r"|(?:Hardware|Firmware or software) change success",
    re.IGNORECASE,
)
#: For these sensors, a part that stops being present is news.
_PARTS = ("power_supply", "processor", "memory", "drive_slot_bay", "drive_slot", "fan")
_IN_PLACE = re.compile(r"Presence detected|(?:Device |Drive )?Present\b|Fully Redundant", re.I)


def kind_of(sensor: str) -> str:
    """The sensor's type, which ipmitool prints before its name."""
    known = _SENSOR_TYPE.match(sensor)
    return snake_case(known[0]) if known else "unknown"


def severity_of(kind: str, event: str, *, is_asserted: bool) -> str:
    """`fault`, `warning` or `info`. What is not known to be routine is a warning."""
    if not is_asserted:
        return "warning" if kind in _PARTS and _IN_PLACE.match(event) else "info"
    if _FAULT.match(event) or (kind == "processor" and event.startswith("Disabled")):
        return "fault"
    return "info" if _ROUTINE.match(event) else "warning"
