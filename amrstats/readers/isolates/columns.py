"""What the headers of a laboratory's file mean."""

import math
import re
import unicodedata
from typing import NamedTuple

from amrstats.reference.names import Match


def _spellings(**roles: str) -> dict[str, list[str]]:
    return {role: names.split() for role, names in roles.items()}


# The likeliest spelling comes first. Case, spaces and punctuation do not count.
DESCRIPTIVE = _spellings(
    organism="organism organismname orgname scientificname phenotypeorganism microorganism mo "
    "pathogen species speciesname bacteria bacterium organismcode organismidentified org germ "
    "genomename spppheno identification erreger keim germe microorganisme microorganismo",
    patient="patient patientid patientnumber patientno patientnr patientcode patid subjectid "
    "identificationnumber mrn medicalrecordnumber hn hospitalnumber hospitalno nhsnumber pid "
    "personid anonid patmrnid patientcounter patientennummer patientenid patientnummer ipp nhc "
    "paciente paziente",
    date="date specdate specimendate collectiondate datecollected dateofcollection sampledate "
    "samplingdate dateofspecimen dateofsample spcdate culturedate specimencollectiondate "
    "collected collectiondatetime collectdate chartdate charttime isolationdate ordertimejittered "
    "specimntakentime dateusedforstatistics entnahmedatum abnahmedatum afnamedatum "
    "datedeprelevement dateprelevement datereceived receiveddate eingangsdatum datum fecha",
    year="year collectionyear yearcollected yearofcollection isolationyear",
    specimen="specimen specimentype spectype spctype spectypedesc sampletype specimensource "
    "isolationsource material culturedescription materiaal materiale prelevement muestra",
    ward="ward wardname station afdeling reparto",
    country="country countrya isolationcountry isocountrycode iso3 countrycode reportingcountry",
    age="age patientage ageyears hostage",
    sex="sex gender hostsex",
    admitted="admitted dateofadmission admissiondate dateadmis admitdate admittime",
)
IDENTIFIERS = _spellings(
    isolate="isolateid biosample biosampleid phenotypebiosampleid genomeid strain strainid isolate",
    isolate_number="isolatenumber isolatenum isolateno isolnum",
    specimen_id="specimenid specimennumber specimenno specnum microspecimenid sampleid "
    "samplenumber sampleno accessionnumber accession labid labnumber labno cultureid orderid "
    "orderprocid orderprocidcoded suppliername auftragsnummer labornummer monsternummer",
    row_id="id",
)
LONG = _spellings(
    antibiotic="antibiotic antibioticname antimicrobial antimicrobialagent antimicrobialname drug "
    "drugname abname ab agent abx antibioticcode phenotypeantibioticname antibiotikum antibiotique "
    "antibiotico antibioticum",
    sir="sir interpretation interp phenoprovided resistancephenotype resistantphenotype "
    "phenotyperesistancephenotype phenotype astresult susceptibility sensitivity ris rsi sri "
    "micinterpretation susceptibilityresult suscept interpretacion call result category",
    mic="mic micmgl micugml micμgml micvalue micresult resultmicvalue dilutiontext cmi mhk",
    zone="zone diskdiffusionmm zonemm zonediameter zonediametermm zonesize resultzonevalue disk "
    "disc diameter",
    measurement="measurement measurementvalue phenotypemeasurement dilutionvalue resultvalue "
    "sensitivityvalue value result",
    sign="sign measurementsign phenotypemeasurementsign dilutioncomparison micsign operator "
    "comparator micoperator resultmicsign qualifier",
    unit="measurementunit measurementunits phenotypemeasurementunits units unit",
    method="method laboratorytypingmethod phenotypelaboratorytypingmethod testmethod astmethod",
    dose="dose diskdose diskcontent potency",
)
ROLES = DESCRIPTIVE | IDENTIFIERS | LONG

_WHONET = re.compile(r"(?i)([a-z][a-z0-9]{2})[ _.-][nefsdtba](?:([dme])([0-9]+(?:[ ._][0-9]+)?)?)?")
_UNITS = re.compile(r"(?i)[(\[]?\b(?:mg/l|(?:[uµμ]|mc)g/ml)\b[)\]]?")
_DOSE = re.compile(r"(?i)[ _(]+([0-9]+(?:\.[0-9]+)?)(?:[/-][0-9.]+)? ?(?:[uµμ]g|mcg)\b\)?")
_MARKERS = {
    "mic": "mic|rslt|etest|e-test|cmi|mhk",
    "zone": "zone|disk|disc|mm|dd|kb|diameter",
    "call": "i|concl|int|interp|interpretation|sir|ris|rsi|sr|call|category|result|susceptibility",
}

# A header that names no drug, perhaps numbered because it comes after each drug's column.
BARE_CALL = re.compile(rf"(?i)(?:{_MARKERS['call']}|s/i/r)[ _.(]*[0-9]*\)?")


class DrugColumn(NamedTuple):
    """A column of a wide table. `kind` is "mic", "zone", "call", or "" if the header is silent."""

    header: str
    drug: str
    known: bool
    kind: str = ""
    dose: float = math.nan


def drug_column(header: str, match: Match) -> DrugColumn:
    """Take apart a header such as `AMP_ND10`, `Meropenem_I` or `MIC cefepime (mg/L)`."""
    if drug := match(header):
        return DrugColumn(header, drug, True)
    name = unicodedata.normalize("NFKC", header)
    if re.search(r"(?i)(\b|_)(log|ln)", name):  # the logarithm of an MIC is not one
        return DrugColumn(header, "", False)
    whonet = _WHONET.fullmatch(name)
    if whonet:
        kind = {"d": "zone", "m": "mic", "e": "mic", "": ""}[(whonet[2] or "").lower()]
        dose = float(re.sub("[ _]", ".", whonet[3])) if whonet[3] else math.nan
        drug = match(whonet[1])
        return DrugColumn(header, drug or whonet[1], bool(drug), kind, dose)
    name, units = _UNITS.subn("", name)
    kinds = {"mic"} if units else set()
    content = _DOSE.search(name)
    if content:
        name, kinds = _DOSE.sub("", name), {"zone"}
    for _ in range(2):
        for kind, words in _MARKERS.items():
            pattern = rf"(?i)^(?:{words})[ _.:-]+|[ _.(\[-]+(?:{words})[)\]]? *$"
            name, marked = re.subn(pattern, "", name)
            kinds |= {kind} if marked else set()
    kind = next((kind for kind in ("call", "zone", "mic") if kind in kinds), "")
    drug = match(name) if name.strip() else None
    dose = float(content[1]) if content else math.nan
    return DrugColumn(header, drug or name.strip() or header, bool(drug), kind, dose)
