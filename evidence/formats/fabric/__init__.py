"""Readers of InfiniBand and Ethernet tools."""

from evidence.formats.fabric import (
    ethtool,
    ethtool_stats,
    ibdiagnet,
    iblinkinfo,
    ibnetdiscover,
    ibqueryerrors,
    ibstat,
    ibstatus,
    ibv_devinfo,
    iperf3,
    lldp,
    mlxlink,
    perfquery,
    rdma_link,
)
from evidence.formats.reader import Format

FORMATS: tuple[Format, ...] = (
    ibstat.FORMAT,
    ibstatus.FORMAT,
    ibv_devinfo.FORMAT,
    rdma_link.FORMAT,
    mlxlink.FORMAT,
    perfquery.FORMAT,
    ibqueryerrors.FORMAT,
    ibnetdiscover.FORMAT,
    iblinkinfo.FORMAT,
    ibdiagnet.FORMAT,
    ethtool.FORMAT,
    ethtool_stats.FORMAT,
    lldp.FORMAT,
    iperf3.FORMAT,
)
