"""Invented files in the layouts of real systems. A note that no test expects is an error."""

import sqlite3
import warnings

import numpy as np
import pandas as pd
import pytest

import amrstats as amr
from amrstats.cli import main
from amrstats.reference.antibiotics import antibiotic_name
from amrstats.reference.organisms import MIXED, lineage, organism_name

pytestmark = pytest.mark.filterwarnings("error::amrstats.errors.DataWarning")


@pytest.fixture
def save(tmp_path):
    def save(text, name="lab.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def noted(source, match, **options):
    with pytest.warns(amr.DataWarning) as caught:
        table = amr.read_isolates(source, **options)
    assert any(pd.Series([str(w.message) for w in caught]).str.contains(match)), table.attrs
    return table


def cells(table, *names):
    rows = table[list(names)].astype(object).to_numpy()
    return [["" if pd.isna(cell) else cell for cell in row] for row in rows]


def results(table):
    return cells(table, "antibiotic", "mic", "sir")


@pytest.mark.parametrize(
    ("header", "drug", "column"),
    [
        *[("LNZ_ND30", "Linezolid", "zone"), ("LNZ_NM", "Linezolid", "mic")],
        *[("LNZ MIC", "Linezolid", "mic"), ("lnz_mic", "Linezolid", "mic")],
        *[("MIC (LNZ)", "Linezolid", "mic"), ("Linezolid (ZONE)", "Linezolid", "zone")],
        *[("CN - Gentamicin", "Gentamicin", "mic"), ("Gentamicin (CN) 10µg", "Gentamicin", "zone")],
        *[("CIP5", "Ciprofloxacin", "zone"), ("Gentamicin 120 µg", "Gentamicin-high", "zone")],
        *[("Ципрофлоксацин МПК", "Ciprofloxacin", "mic"), ("Seftriakson", "Ceftriaxone", "mic")],
        *[("CMI Ác. nalidíxico", "Nalidixic acid", "mic"), ("TET_DD", "Tetracycline", "zone")],
        *[("CN10", "Gentamicin", "zone"), ("TZP-36", "Piperacillin/tazobactam", "zone")],
        *[("Cefepime result", "Cefepime", "mic"), ("AMK_mg_L", "Amikacin", "mic")],
    ],
)
def test_headers_of_drugs(header, drug, column):
    table = amr.read_isolates(pd.DataFrame({"organism": "sau", header: ["8", "16"]}))
    assert table["antibiotic"].tolist() == [drug] * 2
    assert table[column].astype(float).tolist() == [8, 16]


@pytest.mark.parametrize(
    "values",
    [["0.5", "2", "8"], ["<=1", ">16", "4"], ["19", "27", "6"], ["2", "2", "4"], ["<=4/2"] * 3],
)
@pytest.mark.parametrize("header", ["GNT", "AUG2", "Gntm"])
def test_measurements_under_a_local_code_are_listed_with_the_way_out(header, values):
    frame = pd.DataFrame({"organism": "eco", "CIP": "S", header: values, "Weight": [31, 47, 70]})
    table = noted(frame, f"look like results.*name: '{header}'[^,]*codes=")
    assert table.attrs["unread"] == [header, "Weight"]
    account = amr.inspect_file(frame).set_index("column")
    assert account["read_as"].isna().tolist() == [False, False, True, True]
    assert account["understood"].tolist() == [3, 3, 0, 0]
    known = {"CIP": "Ciprofloxacin", "eco": "Escherichia coli"}
    assert account.attrs["codes"] == known | {header: None}
    named = amr.read_isolates(frame, codes={header: "gentamicin"})
    assert (named["antibiotic"] == "Gentamicin").sum() == 3


@pytest.mark.parametrize(
    ("header", "values"),
    [
        *[("FARM_TYPE", ["int"] * 3), ("Farming", ["int", "int", None]), ("Side", list("RRL"))],
        *[("Area", ["res", "res", None]), ("Marital status", list("SSS")), ("Stage", ["I"] * 3)],
    ],
)
def test_words_that_pass_for_calls_make_no_drug(header, values):
    frame = pd.DataFrame({"organism": "eco", "CIP_ND5": [21, 30, 6], header: values})
    assert amr.inspect_file(frame)["read_as"].isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    "values", [["Inpatient", "Outpatient"], ["IN", "OUT"], [1, 2, 3], ["Dog", "Cat", "Cow", "Pig"]]
)
def test_a_few_values_are_no_patient_numbers(values):
    frame = pd.DataFrame({"Patient": np.resize(values, 120), "organism": "eco", "CIP": "S"})
    assert "patient" not in noted(frame, "do not look like patients' numbers")
    assert amr.read_isolates(frame.assign(MRN=range(1, 121)))["patient"].nunique() == 120
    assert "patient" in amr.read_isolates(frame, columns={"patient": "Patient"})


@pytest.mark.parametrize("stand_in", ["999999", "1.23457E+11", "-", "0"])
def test_stand_ins_are_no_patients(stand_in):
    patients = [*map(str, range(1, 31)), *[stand_in] * 50]
    frame = pd.DataFrame({"Patient ID": patients, "organism": "eco", "CIP": "S"})
    assert noted(frame, "50 rows .* no identifier")["patient"].count() == 30


@pytest.mark.parametrize("header", ["LABORATORY", "hospital", "Facility name", "Lab ID", "Centro"])
@pytest.mark.parametrize("long", [False, True])
def test_laboratories_number_their_own_patients(header, long):
    frame = pd.DataFrame({header: np.repeat(["A", "B"], 40), "patient": [*range(1, 41)] * 2})
    calls = np.repeat(["S", "R"], 40)
    frame = frame.assign(**({"drug": "CIP", "sir": calls} if long else {"CIP": calls}))
    table = amr.read_isolates(frame, organism="eco")
    assert table.groupby("laboratory", observed=True)["isolate"].nunique().tolist() == [40, 40]
    assert table["isolate"].nunique() == 80
    assert header in table


def test_phoenix_gives_the_final_call_and_the_mic(save):
    text = (
        "Accession,Organism,Antimicrobial,MIC or Concentration,Interp,Expert (SIR),Final (SIR)\n"
        "1,E. coli,Cefepime,<=1,S,R,R\n1,E. coli,Amikacin,<=8,S,,S\n1,E. coli,AXC,16/2,S,R,\n"
        "1,E. coli,Cefazolin,4,S,,X\n1,E. coli,ESBL,POS,,,\n"
    )
    table = amr.read_isolates(save(text))
    assert results(table) == [
        *(["Cefepime", "<=1", "R"], ["Amikacin", "<=8", "S"]),
        *(["Amoxicillin/clavulanic acid", "16", "R"], ["Cefazolin", "4", ""]),
    ]
    assert table["esbl"].all()
    wide = "Organism,GM (MIC),GM (Interp),GM (Final),FM (MIC),FM (Interp)\neco,<=2,S,R,32,S"
    assert results(amr.read_isolates(save(wide))) == [
        *(["Gentamicin", "<=2", "R"], ["Nitrofurantoin", "32", "S"])
    ]


def test_vitek_gives_one_drug_with_the_expertised_call(save):
    def three(code, name):
        return f"{code}-{name},{code}-Other-Instrument,{code}-Other-Expertized"

    drugs = [("FEP", "Cefepime"), ("CM", "Clindamycin"), ("CPO", "Cefpodoxime")]
    drugs += [("OXSF", "Cefoxitin Screen"), ("ICR", "Inducible Clindamycin Resistance")]
    text = (
        "Lab ID,Isolate Number,Patient ID,Patient Location,Specimen Type,Specimen Source,"
        "Collection Date,Organism Name,Organism Code,Family - FOSFOMYCIN,"
        + ",".join(three(*drug) for drug in drugs)
        + "\n24-1,1,7,ICU,,Blood,2024-03-01,Staphylococcus aureus,SAU,WILD,"
        "<=1,S,R,<=0.25,S,*R,2,S,,Pos,+,+,Neg,-,-\n"
        "24-2,1,8,ICU,,Urine,2024-03-01,Staphylococcus aureus,SAU,,TRM,,,,,,4,I,I,Neg,-,-,,,"
    )
    table = amr.read_isolates(save(text))
    assert results(table) == [
        *(["Cefepime", "<=1", "R"], ["Clindamycin", "<=0.25", "R"]),
        *(["Cefpodoxime", "2", "S"], ["Cefpodoxime", "4", "I"]),
    ]
    about = cells(table, "specimen", "ward", "mrsa_screen", "inducible_clindamycin")
    assert about[2:] == [["Blood", "ICU", True, False], ["Urine", "ICU", False, ""]]


@pytest.mark.parametrize(
    "header",
    [
        "Muestra;Origen;Fecha de muestra;Microorganismo;Gentamicina CIM;Gentamicina Interpretación;"
        "Amox/A Clav CIM;Amox/A Clav Interpretación",
        "Specimen;Source;Collect Date;Organism;Gm MIC;Gm Interpretation;Amox/K Clav MIC;"
        "Amox/K Clav Interpretation",
        "Échantillon;Origine;Date du prélèvement;Germe;Gentamicine CMI;Gentamicine Interprétation;"
        "Amoxicilline/ac. clavulanique CMI;Amoxicilline/ac. clavulanique Interprétation",
    ],
)
def test_microscan_in_several_languages(save, header):
    rows = "240101;Urine;14/01/2024;E. coli;<=2;S;>16/8;R\n240102;Sangre;15/01/2024;E. coli;>8;R;;"
    table = amr.read_isolates(save(f"{header}\n{rows}"))
    assert cells(table, "isolate", "specimen", "antibiotic", "mic", "sir") == [
        ["240101", "Urine", "Gentamicin", "<=2", "S"],
        ["240101", "Urine", "Amoxicillin/clavulanic acid", ">16", "R"],
        ["240102", "Sangre", "Gentamicin", ">8", "R"],
    ]
    assert table["date"].dt.day.tolist() == [14, 14, 15]


@pytest.mark.parametrize(
    "text",
    [
        "Organism,Sulfonamide,Aminoglycosides,\n,Co-trimoxazole,Gentamicin,Amikacin\neco,R,S,I",
        ",Sulfonamide,Aminoglycosides,\nOrganism,Co-trimoxazole,Gentamicin,Amikacin\neco,R,S,I",
        "Organism,Sulfonamide,,Aminoglycosides,,,\n,SXT,,GEN,,AMK,\n,MIC,SIR,MIC,SIR,MIC,SIR\n"
        "eco,>4,R,1,S,16,I",
        "Organism,Antibiotic,,\n,SXT,GEN,AMK\neco,R,S,I",
        "Organism,SXT,,GEN,,AMK,\n,MIC,SIR,MIC,SIR,MIC,SIR\neco,>4,R,1,S,16,I",
        ",SXT,,GEN,,AMK,\nOrganism,MIC,SIR,MIC,SIR,MIC,SIR\neco,>4,R,1,S,16,I",
        "Organism,SXT,,GEN,,AMK,\neco,>4,R,1,S,16,I",
        "Organism,SXT,MIC,GEN,MIC,AMK,MIC\neco,R,>4,S,1,I,16",
        "Organism,SXT,SXT,GEN,GEN,AMK,AMK\neco,>4,R,1,S,16,I",
        "Organism,Drug 1,Result 1,Drug 2,Result 2,Drug 3,Result 3\neco,SXT,R,GEN,S,AMK,I",
        'Organism,Resistant to,Sensitive to,Intermediate\neco,Co-trimoxazole,"GEN, nil",AMK.',
        "Lab No,Organism,Drug,Result\n7,eco,SXT,R\n,,GEN,S\n,,AMK,I",
    ],
)
def test_tables_laid_out_for_the_eye(save, text):
    spoken = text.startswith(("Lab No", "Organism,SXT,MIC", "Organism,SXT,SXT"))
    table = (
        noted(save(text), "above them|share a name") if spoken else amr.read_isolates(save(text))
    )
    assert cells(table, "antibiotic", "sir") == [
        *(["Trimethoprim/sulfamethoxazole", "R"], ["Gentamicin", "S"], ["Amikacin", "I"])
    ]
    assert table["mic"].count() == (3 if ">4" in text else 0)
    assert (table["isolate"].nunique(), table["organism"].count()) == (1, 3)


def test_a_file_with_no_header_is_refused(save):
    row = "1,S.AUR,CEFOXI,=8,RESIST,CLINDA,<=0.25,SUSC,VANCOM,<=0.5,SUSC\n"
    with pytest.raises(amr.InputError, match="no header"):
        amr.read_isolates(save(row * 3))


def test_narms(save):
    text = (
        "Specimen ID,Genus,Species,Serotype,Data Year,Age Group,Specimen Source,AXO Equiv,AXO Rslt,"
        "AXO Concl,AXO ConclPred,TET Equiv,TET Rslt,TET Concl\n"
        "AM1,Salmonella,enterica,Typhi,2022*,5-9,Blood,<=,0.25,S,R,>,32,R\n"
        "AM2,Salmonella,enterica,Newport,2021,0-4,Stool,=,16,R,R,,,\n"
        "AM3,Shigella,sonnei,,2021,0-4,Stool,=,1,X,,,,\nAM4,Escherichia,coli,O157,2020,,,,1,S,,,,"
    )
    table = noted(save(text), "predictions.*'AXO ConclPred'")
    assert cells(table, "organism", "year", "antibiotic", "mic", "sir") == [
        ["Salmonella Typhi", 2022, "Ceftriaxone", "<=0.25", "S"],
        ["Salmonella Typhi", 2022, "Tetracycline", ">32", "R"],
        ["Salmonella enterica", 2021, "Ceftriaxone", "16", "R"],
        ["Shigella sonnei", 2021, "Ceftriaxone", "1", ""],
        ["Escherichia coli", 2020, "Ceftriaxone", "1", "S"],
    ]
    assert set(table["guideline"]) == {"CLSI"}


def test_the_genes_of_atlas_are_no_drugs(save):
    text = (
        "Isolate Id,Study,Species,Speciality,Source,In / Out Patient,Imipenem,Imipenem_I,IMP,TEM\n"
        "1,Atlas,Escherichia coli,Medicine ICU,Bed sore,Inpatient,8,Resistant,IMP-1,1"
    )
    table = amr.read_isolates(save(text))
    assert cells(table, "antibiotic", "specimen") == [["Imipenem", "Bed sore"]]


@pytest.mark.parametrize(
    "text",
    [
        *("Klebsiella pneumoniae,Staphylococcus aureus", "E. coli + K. pneumoniae", "eco/sau"),
        *("E. coli and Proteus", "Escherichia coli; Enterococus spp, Candida", "E. coli S. aureus"),
        *("Enterococcus faecalis, Enterococcus faecium", "Escherichia coli y Proteus mirabilis"),
    ],
)
def test_a_mixed_culture_is_kept_apart(text):
    table = noted(pd.DataFrame({"Organism": [text, "kpn"], "CIP": "R"}), "1 rows name several")
    assert table["organism"].tolist() == [MIXED, "Klebsiella pneumoniae"]
    assert table["Organism"][0] == text


@pytest.mark.parametrize("blank", ["Not Tested", "NT", "N/T", "not done", "no realizado", "--"])
def test_not_tested_is_no_result(blank):
    frame = pd.DataFrame({"organism": "eco", "CIP": ["S", blank], "GEN": blank, "AMK MIC": "2"})
    assert amr.read_isolates(frame)["antibiotic"].value_counts().to_dict() == {
        **{"Amikacin": 2, "Ciprofloxacin": 1}
    }


@pytest.mark.parametrize(
    ("text", "mic", "call"),
    [
        *[("Sensitive (S)", "", "S"), ("R - Resistant", "", "R"), ("(I)", "", "I")],
        *[("S: susceptible", "", "S"), ("Resistant (R) >=16", ">=16", "R"), ("Sensível", "", "S")],
        *[("2 mg/L Intermédiaire", "2", "I"), ("S-DD", "", "SDD"), ("<=1/S", "<=1", "S")],
        *[
            ("non-susceptible", "", "NI"),
            ("R*", "", "R"),
            ("Résistant", "", "R"),
            ("RÉSISTANTE", "", "R"),
            ("耐药", "", "R"),
            ("Not susceptible", "", "NI"),
        ],
    ],
)
def test_calls_in_words(text, mic, call):
    table = amr.read_isolates(pd.DataFrame({"organism": ["eco"], "CIP": text}))
    assert results(table) == [["Ciprofloxacin", mic, call]]
    assert ("between" in table) == (call == "NI")


@pytest.mark.parametrize("text", ["Sensitive (R)", "S/R", "R?", "4-Aug"])
def test_a_cell_that_is_not_understood_survives(save, text):
    frame = pd.DataFrame({"organism": "eco", "CIP": ["<=0.25", text, "4"]})
    table = noted(frame, "Not understood")
    assert cells(table, "mic", "sir", "unread")[1] == ["", "", text]


def test_calls_coded_as_numbers_are_no_mics():
    with pytest.raises(amr.InputError, match="codes for S, I and R"):
        amr.read_isolates(pd.DataFrame({"organism": "eco", "CIP": [1, 3, 1], "GEN": [1, 1, 2]}))


WHONET = pd.DataFrame(
    {
        "LABORATORY": "TST",
        "PATIENT_ID": ["1", "2", "3", "4"],
        "AGE": ["6m", "40", None, None],
        "DATE_BIRTH": [None, None, "1950-06-01", None],
        "SPEC_DATE": "2024-03-01",
        "SPEC_TYPE": ["bl", "ur", "bl", "qc"],
        "SPEC_REAS": [None, "screening", None, None],
        "ORGANISM": ["hib", "sau", "ppm", "eco"],
        "INDUC_CLI": [None, "+", None, None],
        "SUD_NM": ["4", None, None, "1"],
        "CLI_ED2": [None, "S", None, None],
    }
)


@pytest.mark.parametrize("kind", ["txt", "sqlite"])
def test_whonet(tmp_path, kind):
    path = tmp_path / f"lab.{kind}"
    if kind == "txt":
        WHONET.to_csv(path, sep="|", index=False)
    else:
        database = sqlite3.connect(path)
        WHONET.to_sql("Isolates", database, index=False)
        database.close()
    table = noted(path, "1 rows of quality control")
    assert cells(table, "organism", "antibiotic", "age", "guideline", "inducible_clindamycin") == [
        ["Haemophilus influenzae", "Sulbactam/durlobactam", 0.5, "", ""],
        ["Staphylococcus aureus", "Clindamycin", 40, "EUCAST", True],
        ["Burkholderia pseudomallei", "", 73, "", ""],
    ]
    assert table["purpose"].count() == 1


def test_every_code_means_what_whonet_says_or_is_reported(shared):
    def codes(name, code, meaning):
        path = shared / f"data/isolates/breakpoints/whonet_{name}.txt.gz"
        table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
        return table.groupby(code)[meaning].agg(list).drop("", errors="ignore")

    drugs = codes("antibiotics", "WHONET_ABX_CODE", "ANTIBIOTIC")
    frame = pd.DataFrame({"ORGANISM": ["eco"]} | {f"{code}_NM": "1" for code in drugs.index})
    read = noted(frame, "Unknown drugs")["antibiotic"]
    assert len(read) == len(drugs) > 400
    wrong = {
        code
        for (code, names), ours in zip(drugs.items(), read, strict=True)
        if antibiotic_name(ours) != antibiotic_name(names[0])
    }
    assert wrong == {"COP", "PME"}  # these two are right, in words that only WHONET uses

    names = codes("organisms", "WHONET_ORG_CODE", "ORGANISM")
    table = noted(pd.DataFrame({"ORGANISM": names.index, "CIP_NM": "1"}), "Unknown organisms")
    wrong = set()
    for (code, theirs), ours in zip(names.items(), table["organism"].astype(object), strict=True):
        meant = set(map(organism_name, theirs))
        ours = organism_name(ours) if isinstance(ours, str) else ""
        listed = any(name and lineage(name)[0] == name and name in theirs[:1] for name in meant)
        if ours not in meant and (ours is not None or (listed and len(theirs) == 1)):
            wrong.add(code)
    # Here the code is more exact than WHONET's wording alone would let us be.
    assert wrong == {"bab", "bcn", "bsu", "sul", "map", "snv", "mix", "cxa", "yxa"}


def test_untested_isolates_are_kept_and_no_growth_is_not(save):
    rows = "1,eco,CIP,S\n1,eco,GEN,\n2,ppm,,\n3,no growth,,\n4,sau,CIP,\n4,sau,GEN,"
    table = noted(save(f"Lab No,organism,drug,sir\n{rows}"), "2 isolates have no susceptibility")
    assert cells(table, "organism", "antibiotic") == [
        ["Escherichia coli", "Ciprofloxacin"],
        *(["Burkholderia pseudomallei", ""], ["Staphylococcus aureus", ""]),
    ]


def test_mics_are_in_order_of_concentration():
    mics = ["<=0.25", "4", "16", ">8", "128", "0.5", "32", "2", "1", "8", "64"]
    column = amr.read_isolates(pd.DataFrame({"organism": "eco", "CIP": mics}))["mic"]
    assert (column.min(), column.quantile(0.9), column.max()) == ("<=0.25", "64", "128")
    assert column[:4].quantile(0.5) == "4"  # between two ranks, and after a filter


def test_real_mics_and_untested_isolates(shared):
    folder = shared / "data/isolates"
    table = noted(folder / "gonorrhoea/metadata.csv", "Not read", organism="ngo")
    assert table.query("antibiotic == 'Ciprofloxacin'")["mic"].quantile(0.9) == "32"


def test_a_files_own_columns_are_not_taken_for_ours():
    frame = pd.DataFrame({"organism": ["eco"], "reported": "2024-03-01", "CIP": "S"})
    assert amr.read_isolates(frame).columns[-1] == "reported_file"


def people(first, sex="F", **columns):
    numbers = range(first, first + 10)
    return pd.DataFrame({"patient": numbers, "sex": sex, "organism": "eco", **columns})


def test_several_files_are_one_table(save):
    wide = save(people(1, CIP="S", ESBL="+").to_csv(index=False), "jan.csv")
    long = save(people(11, drug="GEN", mic=">8", age=3).to_csv(index=False), "feb.csv")
    table = amr.read_isolates([wide, long])
    assert table["isolate"].nunique() == table["patient"].nunique() == 20
    assert cells(table, "isolate", "mic", "sir", "esbl", "age", "file")[9:11] == [
        ["jan:10", "", "S", True, "", "jan.csv"],
        ["feb:1", ">8", "", "", 3, "feb.csv"],
    ]
    assert table["mic"].cat.ordered
    with pytest.raises(amr.InputError, match=r"^bad.csv: Column 'CIP'"):
        amr.read_isolates([wide, save("organism,CIP\neco,0.5\neco,27", "bad.csv")])


def test_whose_patients_several_files_hold():
    first, second = people(1, CIP="S"), people(1, CIP="R")
    assert "laboratory" not in noted([first, second], "taken as the same people")
    assert noted([first, second.assign(sex="M")], "differ in sex")["laboratory"].nunique() == 2
    renamed = second.rename(columns={"patient": "Fall"})
    noted([first, renamed], "10 patient numbers are in", columns=[None, {"patient": "Fall"}])
    named = amr.read_isolates({"North": first, "South": [second]})
    assert named["laboratory"].tolist() == ["North"] * 10 + ["South"] * 10


def test_an_isolate_in_two_files_is_one():
    first = people(1, CIP="S", date="2024-03-01", isolate=list("abcdefghij"), lab="A")
    assert noted([first, first[5:]], "5 isolates are in more than")["isolate"].nunique() == 10


def test_a_refused_file_can_be_inspected():
    table = amr.inspect_file(pd.DataFrame({"bug": ["zz1"], "CIP": "S", "date": "01/02/2024"}))
    assert cells(table, "read_as") == [[""], ["Ciprofloxacin call"], ["date"]]
    assert "no column of organisms" in table.attrs["problem"]


DRUGS = ["CIP", "LNZ", "Meropenem", "Gentamicina", "CN - Gentamicin", "GNT", "XQ2", "Tobramicyne"]
FORMS = ["{}", "{} MIC", "{}_I", "{} Interpretación", "MIC {} (mg/L)", "{} (mm)", "log {}", "{} x"]
VALUES = {
    "call": ["S", "R", "Sensitive (S)", "resistente", "I"],
    "mic": ["<=0.25", "0.5", "2", ">16", "4 R"],
    "zone": ["19", "27", "6", "22", "31"],
}


def random_table(rng):
    """Return a table, and the number of results under each header or drug."""
    size, columns = rng.integers(4, 12), {}
    for drug in rng.choice(DRUGS, rng.integers(1, 5), replace=False):
        form = rng.choice(FORMS)
        kind = "mic" if "MIC" in form else "zone" if "mm" in form else rng.choice(list(VALUES))
        kind = "call" if "_I" in form or "Interp" in form else kind
        values = rng.choice([*VALUES[kind], "Not tested", ""], size).astype(object)
        values[:3] = VALUES[kind][:3]
        values[3] = rng.choice([values[3], "oops"], p=[0.8, 0.2])
        columns[form.format(drug)] = values
    given = {name: np.isin(v, ["Not tested", ""], invert=True).sum() for name, v in columns.items()}
    organisms = rng.choice(["eco", "S. aureus", "zz9", ""], size, p=[0.6, 0.2, 0.1, 0.1])
    return pd.DataFrame({"Organism": organisms, "Lab No": 1 + np.arange(size)} | columns), given


@pytest.mark.parametrize("long", [False, True])
def test_no_result_is_lost_without_a_note(long):
    rng, whole, tables = np.random.default_rng(15), 0, 40
    for _ in range(tables):
        frame, given = random_table(rng)
        if long:
            frame = frame.melt(["Organism", "Lab No"], var_name="Antibiotic", value_name="Result")
            zones = frame["Result"].isin(VALUES["zone"])
            frame["Unit"] = np.where(zones, "mm", "mg/L")
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                table = amr.read_isolates(frame)
            except amr.InputError:
                continue
        notes = " ".join(str(warning.message) for warning in caught)
        passed = [name for name in given if name in table]
        assert all(repr(name) in notes for name in passed), (frame, notes)
        # A call may share its row with a measurement of the same drug.
        kept = table.filter(["mic", "zone", "sir", "unread"]).notna().to_numpy()
        expected = sum(count for name, count in given.items() if name not in passed)
        assert kept.any(axis=1).sum() <= expected <= kept.sum(), (frame, table)
        assert ("unread" in table) == ("Not understood" in notes)
        whole += 1
    assert whole > 0.75 * tables


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_an_interpreted_file_reads_back_whole(save, tmp_path):
    text = "Lab No,Organism,CIP,CIP_I,GEN,Reason\n1,eco,0.5,S,4-Aug,a\n2,ppm,,,,b\n3,eco,<=1,NS,2,c"
    assert run("interpret", save(text), "--guideline", "EUCAST 2024", "--out", tmp_path / "a") == 0
    assert run("interpret", tmp_path / "a/interpreted.csv", "--out", tmp_path / "b") == 0
    first, second = (noted(tmp_path / f"{n}/interpreted.csv", "no susceptibility") for n in "ab")
    assert first["guideline"][0] == "EUCAST 2024"
    assert set(second) - {"uncertain"} == set(first)
    for table in (first, second):
        assert cells(table, "antibiotic", "sir", "reported", "unread", "Reason")[:3] == [
            *(["Ciprofloxacin", "I", "S", "", "a"], ["Gentamicin", "", "", "4-Aug", "a"]),
            ["", "", "", "", "b"],
        ]


def test_commands_say_what_they_left_out(save, tmp_path, capsys):
    path = save("Organism,CIP,GNT,Bed\neco,0.5,2,a\neco,1,>8,b")
    assert run("inspect", path) == 0
    out, err = capsys.readouterr()
    assert [line.split() for line in out.splitlines()[-3:-1]] == [
        *(["CIP", "Ciprofloxacin", "MIC", "2", "2"], ["GNT", "(unread)", "2", "0"])
    ]
    assert "look like results" in err
    assert run("interpret", path, path, "--out", tmp_path / "out") == 0
    assert "4 results of 4 isolates from lab.csv. Columns not read: 'GNT', 'Bed'" in (
        capsys.readouterr().err
    )


def test_another_column_of_dates_may_settle_the_order():
    frame = pd.DataFrame({"organism": ["eco"], "CIP": "S", "SPEC_DATE": "2/1/1995"})
    assert amr.read_isolates(frame.assign(DATE_DATA="14/4/2000"))["date"].dt.month[0] == 1
    with pytest.raises(amr.InputError, match="day-first or month-first"):
        amr.read_isolates(frame.assign(a="14/4/2000", b="4/14/2000"))


def test_a_respelt_specimen_does_not_split_its_isolate(save):
    text = "Lab No,Specimen,Organism,Drug,SIR\n1,Blood,eco,CIP,S\n1,BLOOD.,eco,GEN,S"
    assert noted(save(text), "spelled almost the same")["isolate"].nunique() == 1


def test_unknown_words_cannot_pass_for_a_fair_sample():
    frame = pd.DataFrame({"organism": "eco", "CIP": ["S"] * 20 + ["Odporny"] * 20})
    with pytest.raises(amr.InputError, match=r"no call that we know as R.*'Odporny' \(20\)"):
        amr.read_isolates(frame)
    assert (amr.read_isolates(frame, codes={"odporny": "R"})["sir"] == "R").sum() == 20
    assert noted(frame, "20 isolates have no", codes={"odporny": "not tested"})["sir"].count() == 20
    assert (noted(frame.assign(GEN="R"), "count as NI: 'Cipro")["sir"] == "NI").sum() == 20


def test_a_row_that_is_cut_off_is_left_out(save):
    text = "ID,Organism,CIP MIC,GEN MIC\n1,eco,0.25,128\n2,eco,0.25,128\n3,eco,1"
    assert noted(save(text), "row 4.*cut off")["isolate"].nunique() == 2


def test_a_name_overrules_its_code_where_all_headers_have_both(save):
    header = "Age/Sex,Organism,AM-Ampicillin,GM-Gentamicin,CXM-Cefuroxime Axetil,AMP-Sulbactam"
    table = amr.read_isolates(save(f"{header}\n6m/F,eco,R,S,S,I"))
    assert cells(table, "antibiotic", "age", "sex")[2:] == [
        *(["Cefuroxime axetil", 0.5, "F"], ["Ampicillin/sulbactam", 0.5, "F"])
    ]


@pytest.mark.parametrize(
    ("name", "test", "found"),
    [
        ("Staphylococcus aureus (MRSA)", "mrsa_screen", True),
        ("Staphylococcus aureus (not MRSA)", "mrsa_screen", False),
        ("Staphylococcus aureus, MRSA negative", "mrsa_screen", False),
        ("Staphylococcus aureus (MRSA not detected)", "mrsa_screen", False),
        ("Staphylococcus aureus (non-MRSA)", "mrsa_screen", False),
        ("Staphylococcus aureus (not methicillin resistant)", "mrsa_screen", False),
        ("Escherichia coli (ESBL not detected)", "esbl", False),
        ("Escherichia coli (ESBL+)", "esbl", True),
        ("VRE", "vre_screen", True),
        ("Vancomycin resistant Enterococcus faecium", "vre_screen", True),
        ("Enterococcus faecium (not VRE)", "vre_screen", False),
    ],
)
def test_a_name_may_affirm_or_deny_a_resistance(name, test, found):
    table = amr.read_isolates(pd.DataFrame({"Organism isolated": [name], "CIP": "S"}))
    assert table[test].tolist() == [found]
    if test != "esbl":
        assert amr.phenotypes(table)[test.removesuffix("_screen")].tolist() == [found]


def test_ways_to_say_that_nothing_grew_are_no_organisms():
    said = ["NG", "Insignificant growth", "Negative for Salmonella", "MRSA negative"]
    export = pd.DataFrame({"Organism": ["eco", *said], "CIP": ["S", *[""] * len(said)]})
    table = amr.read_isolates(export, negatives=True)
    assert table["negative"].tolist() == [False, *[True] * len(said)]
    assert table["organism"].count() == 1


def test_a_french_export_with_routes(save):
    text = "Nature;Germe;Céfuroxime IV\nECBU;E. coli;SFP\nHémoculture;E. coli;R\n"
    table = amr.read_isolates(save(text))
    assert table[["specimen", "antibiotic", "sir"]].to_numpy().tolist() == [
        ["ECBU", "Cefuroxime", "I"],
        ["Hémoculture", "Cefuroxime", "R"],
    ]


def test_an_unknown_drug_that_is_always_intermediate_is_not_lost_in_silence():
    export = pd.DataFrame({"Organism": ["spn"] * 3, "PEN": "S", "Ceftriaxone (high dose)": "I"})
    noted(export, "look like results.*high dose")


@pytest.mark.parametrize("header", ["Ceftriaxone (meningitis)", "CRO - Meningitis"])
@pytest.mark.parametrize("long", [False, True])
def test_a_drugs_call_for_one_use_is_read_and_kept_apart(header, long):
    calls = {"Ceftriaxone (non-meningitis)": list("SSSI"), header: list("SIIR")}
    export = pd.DataFrame({"Isolate": list("abcd"), "Organism": "spn", **calls})
    if long:
        export = export.melt(["Isolate", "Organism"], var_name="Drug", value_name="SIR")
    with warnings.catch_warnings(action="error", category=amr.DataWarning):
        isolates = amr.read_isolates(export)
    table = amr.antibiogram(isolates, rule=None).table
    assert table[["antibiotic", "estimate"]].to_numpy().tolist() == [
        ["Ceftriaxone", 0.75],
        ["Ceftriaxone (meningitis)", 0.25],
    ]
    assert not amr.phenotypes(isolates)["third_generation"].any()


def test_a_drug_for_one_use_has_that_uses_limits_and_the_drugs_rules():
    mics = {"Ceftriaxone MIC": ["1"], "Ceftriaxone (meningitis) MIC": ["1"]}
    isolates = amr.read_isolates(pd.DataFrame({"Organism": "spn", "Specimen": "Blood", **mics}))
    assert amr.interpret_isolates(isolates)["sir"].tolist() == ["I", "R"]
    calls = {"FOX": ["R", None], "Cefuroxime (oral)": "S"}
    isolates = amr.read_isolates(pd.DataFrame({"Organism": ["sau", "pae"], **calls}))
    with pytest.warns(amr.DataWarning, match="changed 2 calls"):
        assert amr.apply_rules(isolates)["sir"].tolist()[:3] == ["R", "R", "R"]
