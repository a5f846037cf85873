"""Build the packaged components from World Bank indicators (CC BY 4.0).

python data-raw/components.py PANEL

PANEL is any file that `read_worldbank` takes, such as the output of `amrstats fetch`.
"""

import re
import sys

import amrstats as amr
from amrstats.estimation.profiles.components import PACKAGED

# Series that the World Bank republishes under their makers' terms, or may: whole families go.
OTHER_TERMS = re.compile(
    r"EN\.(ATM|CO2|GHG)\."  # emissions: Climate Watch, the IEA and EDGAR
    r"|EG\.(?!ELC\.ACCS|CFT\.)"  # energy, except access to it: the IEA
    r"|MS\.MIL\."  # military: SIPRI and the IISS
    r"|IS\.(ROD|VEH)\."  # roads: the International Road Federation
    r"|ER\.(LND\.PTLD|MRN\.PTMR|PTD)|EN\.\w+\.THRD"  # Protected Planet and the IUCN
    r"|IQ\.WEF\.|CM\.MKT\."  # the World Economic Forum; stock exchanges and S&P
)

panel = amr.read_worldbank(sys.argv[1])
components = amr.worldbank_components(panel[[c for c in panel if not OTHER_TERMS.match(c)]])
components.save(PACKAGED)
last_years = panel[components.loadings.index].notna().mul(panel["year"], axis=0).max()
print(components, f"{(last_years >= 2020).sum()} indicators reach 2020", sep="\n")
