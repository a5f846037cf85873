"""The things that a laboratory's columns may be, and the headers that suggest each."""

import re


def _spellings(**roles: str) -> dict[str, list[str]]:
    return {role: names.split() for role, names in roles.items()}


# The likeliest spelling comes first. Case, accents, spaces and punctuation do not count.
DESCRIPTIVE = _spellings(
    organism="organism organismname orgname scientificname phenotypeorganism microorganism mo "
    "pathogen species speciesname bacteria bacterium organismcode organismidentified org germ "
    "genomename spppheno identification erreger keim germe germen microorganisme microorganismo "
    "organismisolated isolatedorganism organismidentified bacteriaisolated pathogenisolated "
    "microrganismo organismo organisme bacterie mikroorganismus mikroorganizma микроорганизм",
    patient="patientid patient patientnumber patientno patientnr patientcode patid subjectid "
    "identificationnumber mrn medicalrecordnumber hn hospitalnumber hospitalno nhsnumber pid "
    "personid anonid patmrnid patientcounter patientennummer patientenid patientnummer ipp nhc "
    "uhid mrno mrdno ipopno prontuario paciente paziente",
    date="date specdate specimendate collectiondate datecollected dateofcollection sampledate "
    "samplingdate dateofspecimen dateofsample spcdate culturedate specimencollectiondate "
    "collected collectiondatetime collectdate chartdate charttime isolationdate ordertimejittered "
    "specimntakentime dateusedforstatistics entnahmedatum abnahmedatum afnamedatum "
    "datedeprelevement dateprelevement datereceived receiveddate eingangsdatum datum fecha data",
    year="year collectionyear yearcollected yearofcollection isolationyear datayear sampleyear "
    "studyyear ano annee anno jahr jaar",
    specimen="specimen specimentype spectype spctype spectypedesc sampletype specimensource "
    "isolationsource typeofspecimen typeofsample samplesource culturedescription culturetype "
    "tipodemuestra tipodeamostra typedeprelevement material materiaal materiale prelevement "
    "muestra amostra campione",
    ward="ward wardname patientlocation medicalservice station afdeling reparto servicio service "
    "setor",
    ward_type="wardtype locationtype patienttype patientclass inoutpatient orderingmode "
    "tipodepaciente",
    country="country countrya isolationcountry isocountrycode iso3 countrycode reportingcountry "
    "pais pays",
    laboratory="laboratory laboratorycode laboratoryname lab labcode labname laboratorio "
    "laboratoire labor hospital hospitalname hospitalid hospitalcode institution institut facility "
    "facilityname facilityid centre center centro studysite sitecode siteid sitename hopital "
    "krankenhaus ziekenhuis ospedale",
    age="age patientage ageyears ageinyears hostage edad idade alter leeftijd eta",
    sex="sex gender hostsex patientsex patientgender sexo sexe sesso geschlecht geslacht",
    admitted="admitted dateofadmission admissiondate dateadmis admitdate admittime admdate "
    "dateofhospitalisation fechadeingreso fechaingreso aufnahmedatum datedadmission",
    purpose="purpose specreas specimenreason reasonforspecimen reasonfortesting samplereason "
    "samplingreason reason motivo",
    serotype="serotype serovar serotipo",
    guideline="guideline testingstandard aststandard breakpointstandard referenceguidelinessir "
    "standard norma",
)
# These complete another column, and stay in the table under their own headers.
PARTS = _spellings(
    genus="genusname genus",
    born="datebirth dateofbirth birthdate dob fechadenacimiento geburtsdatum datedenaissance",
    age_unit="ageunit ageunits",
    guideline_year="guidelineyear testingstandardyear testingstandardyearorversion",
)
IDENTIFIERS = _spellings(
    isolate="isolateid biosample biosampleid phenotypebiosampleid genomeid strain strainid isolate",
    isolate_number="isolatenumber isolatenum isolateno isolnum aislamiento",
    specimen_id="specimenid specimennumber specimenno specnum microspecimenid sampleid "
    "samplenumber sampleno accessionnumber accessionno accession labid labnumber labno cultureid "
    "collectionnumber orderid orderprocid orderprocidcoded suppliername auftragsnummer "
    "labornummer monsternummer",
    row_id="id",
)
LONG = _spellings(
    antibiotic="antibiotic antibioticname antimicrobial antimicrobialagent antimicrobialname drug "
    "drugname abname ab agent abx antibioticcode phenotypeantibioticname antibiotikum antibiotique "
    "antibiotico antibioticum antimicrobiano",
    sir="sir interpretation interp phenoprovided resistancephenotype resistantphenotype "
    "phenotyperesistancephenotype phenotype astresult susceptibility sensitivity ris rsi sri "
    "micinterpretation susceptibilityresult suscept interpretacion call result category",
    mic="mic micmgl micugml micμgml micvalue micresult resultmicvalue micorconcentration "
    "dilutiontext cmi cim mhk",
    zone="zone diskdiffusionmm zonemm zonediameter zonediametermm zonesize resultzonevalue disk "
    "disc diameter",
    measurement="measurement measurementvalue phenotypemeasurement dilutionvalue resultvalue "
    "sensitivityvalue value result valor resultado resultat wert",
    sign="sign measurementsign phenotypemeasurementsign dilutioncomparison micsign operator "
    "comparator micoperator resultmicsign qualifier",
    unit="measurementunit measurementunits phenotypemeasurementunits units unit",
    method="method laboratorytypingmethod phenotypelaboratorytypingmethod testmethod astmethod",
    dose="dose diskdose diskcontent potency",
)
ROLES = DESCRIPTIVE | PARTS | IDENTIFIERS | LONG

_PERSON = "patient(en)?|paciente|paziente|pat|pt|subject|participant"
_SAMPLE = "specimen|spec|sample|culture|muestra|amostra|campione|prelevement|echantillon|probe"
_NUMBER = "id|identifier|no|n|nr|num|number|numero|nummer|code|codigo|cod|key|ref"
_DATE = "date|time|fecha|data|datum"
_TAKEN = f"{_SAMPLE}|collect|taken|drawn|toma|colet|recog|prelie|cultiv|isol|aisl|recei|recep"


def _either_order(first: str, second: str) -> str:
    return f"({first})({second})+|({second})+(of|de|del|da|do|du)?({first})"


# Headers that only suggest a role, best first. Their cells must bear it out.
HINTS = {
    role: [re.compile(pattern) for pattern in patterns]
    for role, patterns in {
        "patient": [
            _either_order(_PERSON, _NUMBER),
            r"mrn(no|number)?|.*(medicalrecord|historiaclinica|numerodehistoria|nhistoria).*",
        ],
        "date": [
            f"(?!.*(birth|adm|disch))(.*({_TAKEN}).*({_DATE}).*|({_DATE}).*({_TAKEN}).*)",
            f"(order|request|test|testing|result|report)({_DATE}).*|dateof(test|testing|request)",
        ],
        "specimen": [
            f".*({_SAMPLE})(type|name|site|source|desc|description)|natur(e|aleza|eza|a)(of|d).*",
            r".*source|sample|orige[nm]|origine?|site|bodysite|sitio|fuente|localisation|herkunft",
            "nature",
        ],
        "laboratory": [r"labid|site"],
        "ward_type": [r"patient|paciente|paziente|patientstatus|setting"],
        "specimen_id": [_either_order(f"{_SAMPLE}|lab|accession", _NUMBER), _SAMPLE],
    }.items()
}
