/* A stand-in libnvidia-ml.so.1 with simulated cards, for the real nvidia-ml-py to load.
 *
 * STAND_IN_CARDS    how many cards; default 8
 * STAND_IN_FIRST    the first card's number in its UUID
 * STAND_IN_EVENTS   a folder. A file in it takes effect at once: `lost`, `fallen`, `odd`, `hot`
 *                   and `ecc`, each on card 3
 *                   A file such as `width.5` holds the number that card 5 then reports
 * STAND_IN_MODEL    the cards' name
 * STAND_IN_SPARSE   several readings are not supported
 * -DOLD_DRIVER      leaves out the functions that newer drivers added
 *
 * It has no function that sets or resets anything.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7, LOST = 15 };
enum { UNKNOWN = 999 };
typedef unsigned int uint;
typedef unsigned long long big;
typedef struct { uint number; } Card;
typedef struct { char legacy[16]; uint domain, bus, device, id, subsystem; char bus_id[32]; } Pci;
typedef struct { uint id, scope; long long time, latency; uint type, result; big value; } Field;

static Card cards[64];

static uint setting(const char *name, uint usual) {
    return getenv(name) ? (uint)atoi(getenv(name)) : usual;
}

static int happened(const char *event) {
    char path[4096];
    if (!getenv("STAND_IN_EVENTS")) return 0;
    snprintf(path, sizeof path, "%s/%s", getenv("STAND_IN_EVENTS"), event);
    return access(path, F_OK) == 0;
}

static big told(const char *reading, Card *card, big usual) {
    char path[4096];
    if (!getenv("STAND_IN_EVENTS")) return usual;
    snprintf(path, sizeof path, "%s/%s.%u", getenv("STAND_IN_EVENTS"), reading, card->number);
    FILE *file = fopen(path, "r");
    if (!file) return usual;
    if (fscanf(file, "%llu", &usual) != 1) abort();
    fclose(file);
    return usual;
}

#define TO_CARD_3(event) (card->number == 3 && happened(event))
#define SPARSE setting("STAND_IN_SPARSE", 0)
#define ASK(name, ...) int nvmlDevice##name(Card *card, __VA_ARGS__) { \
    if (TO_CARD_3("lost")) return LOST; \
    if (TO_CARD_3("fallen")) return UNKNOWN;
#define DONE return SUCCESS; }
#define NUMBER(name, value) ASK(name, uint *out) *out = (value); DONE
#define TEXT(name, ...) ASK(name, char *out, uint size) snprintf(out, size, __VA_ARGS__); DONE

int nvmlInitWithFlags(uint flags) { return SUCCESS; }
const char *nvmlErrorString(int code) { return "Simulated error"; }
int nvmlSystemGetDriverVersion(char *out, uint size) { snprintf(out, size, "570.124.06"); DONE
int nvmlSystemGetCudaDriverVersion(int *out) { *out = 12080; DONE
int nvmlDeviceGetCount_v2(uint *out) { *out = setting("STAND_IN_CARDS", 8); DONE
int nvmlDeviceGetHandleByIndex_v2(uint number, Card **out) {
    cards[number].number = number;
    *out = &cards[number];
DONE

TEXT(GetUUID, "GPU-%08x-aaaa-bbbb-cccc-dddddddddddd", setting("STAND_IN_FIRST", 0) + card->number)
TEXT(GetName, "%s", getenv("STAND_IN_MODEL") ? getenv("STAND_IN_MODEL") : "Simulated GPU")
TEXT(GetSerial, "00000%08u", setting("STAND_IN_FIRST", 0) + card->number)
TEXT(GetVbiosVersion, "96.00.74.00.01")
NUMBER(GetEnforcedPowerLimit, 700000)
NUMBER(GetCurrPcieLinkWidth, told("width", card, 16))
NUMBER(GetMaxPcieLinkWidth, 16)
NUMBER(GetCurrPcieLinkGeneration, told("generation", card, 5))
NUMBER(GetMaxPcieLinkGeneration, 5)
ASK(GetPcieReplayCounter, uint *out) if (TO_CARD_3("odd")) return UNKNOWN; *out = 4; DONE
ASK(GetPciInfo_v3, Pci *out) snprintf(out->bus_id, 32, "00000000:%02X:00.0", 24 + card->number); DONE
ASK(GetTemperature, int sensor, uint *out) *out = TO_CARD_3("hot") ? 91 : 60 + card->number; DONE
ASK(GetTemperatureThreshold, int kind, uint *out) *out = 89; DONE
ASK(GetClockInfo, int kind, uint *out) *out = kind == 1 ? 1980 - rand() % 3 * 15 : 2619; DONE
ASK(GetPowerUsage, uint *out) if (SPARSE) return NOT_SUPPORTED; *out = 650000 + rand() % 40000; DONE
ASK(GetUtilizationRates, uint *out) out[0] = told("utilization", card, 100); out[1] = 40; DONE
/* Version 1 counts the reserved 512 MiB as used. */
ASK(GetMemoryInfo, big *out) out[0] = 81559ULL << 20; out[2] = 1536ULL << 20; DONE
ASK(GetMigMode, uint *now, uint *pending) *now = *pending = 0; DONE
ASK(GetEccMode, uint *now, uint *pending) *now = *pending = 1; DONE
ASK(GetCurrentClocksThrottleReasons, big *out) *out = TO_CARD_3("hot") ? 0x48 : 0x4; DONE
ASK(GetComputeRunningProcesses_v2, uint *count, void *out) *count = 0; DONE
ASK(GetNvLinkState, uint link, uint *out) if (link >= 18) return INVALID_ARGUMENT; *out = 1; DONE
ASK(GetTotalEccErrors, int kind, int counter, big *out)
    if (SPARSE) return NOT_SUPPORTED;
    *out = 7 * counter + (kind == 1 && TO_CARD_3("ecc"));
DONE

#ifndef OLD_DRIVER
ASK(GetMemoryInfo_v2, big *out) out[1] = 81559ULL << 20; out[2] = 512ULL << 20; out[4] = told("used", card, 1024) << 20; DONE
ASK(GetCurrentClocksEventReasons, big *out) nvmlDeviceGetCurrentClocksThrottleReasons(card, out); DONE
ASK(GetRemappedRows, uint *a, uint *b, uint *pending, uint *failed) *a = *b = *pending = *failed = 0; DONE
ASK(GetComputeRunningProcesses_v3, uint *count, void *out)
    *count = card->number == 1 && happened("busy");
    if (*count && !out) return INSUFFICIENT_SIZE;
DONE
/* As in NVML, a field that fails reads 0 while the call as a whole succeeds. */
ASK(GetFieldValues, int count, Field *fields)
    for (int at = 0; at < count; at++) {
        fields[at].type = 1;
        fields[at].result = SPARSE ? NOT_SUPPORTED : SUCCESS;
        fields[at].value = !SPARSE && fields[at].id == 82 ? 70 : 0;
    }
DONE
#endif
