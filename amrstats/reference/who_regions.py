"""The World Health Organization's six regions, and its 194 member states in 2025.

Indonesia has been in the Western Pacific since that year. Other places belong to no region.
"""

REGION_NAMES = {
    "AFR": "Africa",
    "AMR": "Americas",
    "EMR": "Eastern Mediterranean",
    "EUR": "Europe",
    "SEAR": "South-East Asia",
    "WPR": "Western Pacific",
}
_MEMBERS = {
    "AFR": "AGO BDI BEN BFA BWA CAF CIV CMR COD COG COM CPV DZA ERI ETH GAB GHA GIN GMB GNB GNQ "
    "KEN LBR LSO MDG MLI MOZ MRT MUS MWI NAM NER NGA RWA SEN SLE SSD STP SWZ SYC TCD TGO "
    "TZA UGA ZAF ZMB ZWE",
    "AMR": "ARG ATG BHS BLZ BOL BRA BRB CAN CHL COL CRI CUB DMA DOM ECU GRD GTM GUY HND HTI JAM "
    "KNA LCA MEX NIC PAN PER PRY SLV SUR TTO URY USA VCT VEN",
    "EMR": "AFG ARE BHR DJI EGY IRN IRQ JOR KWT LBN LBY MAR OMN PAK QAT SAU SDN SOM SYR TUN YEM",
    "EUR": "ALB AND ARM AUT AZE BEL BGR BIH BLR CHE CYP CZE DEU DNK ESP EST FIN FRA GBR GEO GRC "
    "HRV HUN IRL ISL ISR ITA KAZ KGZ LTU LUX LVA MCO MDA MKD MLT MNE NLD NOR POL PRT ROU "
    "RUS SMR SRB SVK SVN SWE TJK TKM TUR UKR UZB",
    "SEAR": "BGD BTN IND LKA MDV MMR NPL PRK THA TLS",
    "WPR": "AUS BRN CHN COK FJI FSM IDN JPN KHM KIR KOR LAO MHL MNG MYS NIU NRU NZL PHL PLW PNG "
    "SGP SLB TON TUV VNM VUT WSM",
}
WHO_REGION = {iso3: region for region, members in _MEMBERS.items() for iso3 in members.split()}
