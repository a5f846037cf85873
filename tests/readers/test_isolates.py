import warnings
from contextlib import nullcontext

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import amrstats as amr
from amrstats.readers.dates import parse_dates
from amrstats.reference.organisms import organism_name

pytestmark = pytest.mark.filterwarnings("error::amrstats.errors.DataWarning")


@pytest.fixture
def read(tmp_path):
    def read(text, note=None, **options):
        (tmp_path / "lab.csv").write_text(text, encoding="utf-8")
        with pytest.warns(amr.DataWarning, match=note) if note else nullcontext():
            return amr.read_isolates(tmp_path / "lab.csv", **options)

    return read


def cells(table, *names):
    return [["" if pd.isna(cell) else cell for cell in row] for row in table[list(names)].values]


def test_an_atlas_workbook(tmp_path):
    rows = pd.DataFrame(
        {
            "Isolate Id": [11, 12],
            "Species": ["Klebsiella, non-speciated", "Escherichia coli"],
            "Country": "Korea, South",
            "Year": 2016,
            "In / Out Patient": "Inpatient",
            "Meropenem": ["<=0.06", pd.Timestamp("2024-08-04")],
            "Meropenem_I": ["Susceptible", "Resistant"],
            "Trimethoprim sulfa": [None, 32],
            "Trimethoprim sulfa_I": [None, "Resistant"],
        }
    )
    with pd.ExcelWriter(tmp_path / "atlas.xlsx") as book:
        pd.DataFrame(["Open data"]).to_excel(book, header=False, index=False)
        rows.to_excel(book, startrow=5, index=False)
    with pytest.warns(amr.DataWarning, match="spreadsheet's date.*row 8, column 'Meropenem'"):
        table = amr.read_isolates(tmp_path / "atlas.xlsx")
    assert cells(table, "isolate", "antibiotic", "mic", "sir", "year") == [
        ["11", "Meropenem", "<=0.06", "S", 2016],
        ["12", "Meropenem", "", "R", 2016],
        ["12", "Trimethoprim/sulfamethoxazole", "32", "R", 2016],
    ]
    assert set(table["In / Out Patient"]) == {"Inpatient"}


def test_patients_stay_text_and_stand_ins_are_missing(read):
    table = read(
        "Patient ID;Organism;CIP\n007;eco;0,5\n7;eco;S (≤0,25)\nNA;eco;>=4 R\n", "stand-in"
    )
    assert cells(table, "patient", "mic", "sir") == [
        ["007", "0.5", ""],
        ["7", "<=0.25", "S"],
        ["", ">=4", "R"],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "organism,CIP_ND5\neco,16\neco,32",
        "organism,Cip Nd5\neco,１６\neco,32",
        "organism,Ciprofloxacin (mm)\neco,16\neco,32",
        "organism,CIP 5µg\neco,16\neco,32",
        "organism,CIP\neco,16\neco,32\neco,27",
        "organism,CIP,GEN\neco,16,21\neco,32,19",
        "organism,drug,value,unit\neco,CIP,16,mm\neco,CIP,32,mm",
        "organism,drug,MIC,method\neco,CIP,16,Disk diffusion\neco,CIP,32,Kirby-Bauer",
        "organism,drug,result\neco,CIP,16\neco,CIP,32\neco,CIP,27",
    ],
)
def test_a_zone_is_never_an_mic(read, text):
    table = read(text)
    assert table["mic"].isna().all()
    assert table.query("antibiotic == 'Ciprofloxacin'")["zone"].tolist()[:2] == [16, 32]


@pytest.mark.parametrize(
    "text",
    [
        "organism,CIP\neco,0.5\neco,27",
        "organism,CIP,GEN,AMK\neco,16,21,0.5",
        "organism,drug,result\neco,CIP,<=1\neco,GEN,27",
        "organism,AMP,CIP\neco,6,32\neco,12,24",
        "organism,drug,result\neco,AMP,06\neco,CIP,32",
    ],
)
def test_unmarked_zones_among_mics_are_refused(read, text):
    with pytest.raises(amr.InputError, match=r"MICs (and|or) disk zones"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "Organism,Antimicrobial,IsolatesTested,value\neco,CIP,463,23\neco,GEN,519,27",
        'organism,drug,tested,value\neco,CIP,"1,463",23\neco,GEN,"2,519",27',
        "organism,N tested,CIP,GEN\neco,463,23,27\nkpn,90,19,31",
    ],
)
def test_percentages_of_counts_are_not_taken_for_zones(read, text):
    with pytest.raises(amr.InputError, match=r"holds counts.*read_counts"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "organism,Tested,CIP\neco,2024-01-14,R\nkpn,2024-01-15,S",
        "patient,organism,Tested,CIP\na,eco,20240114,R\nb,kpn,20240115,S",
    ],
)
def test_a_date_of_testing_is_no_number_tested(read, text):
    assert read(text)["sir"].tolist() == ["R", "S"]


def test_zones_under_the_name_mic_are_refused(read):
    for text in ["organism,CIP MIC\neco,22\neco,25", "organism,drug,MIC\neco,CIP,22\neco,GEN,25"]:
        with pytest.raises(amr.InputError, match="look like disk zones"):
            read(text)


@pytest.mark.parametrize(
    "text",
    [
        "organism,Amikacin sign,Amikacin MIC\neco,>,8\neco,=,2",
        "organism,AMK,AMK_op,GEN\neco,8,>,\neco,2,=,",
        "organism,Op,AMK\neco,>,8\neco,,2",
        "organism,drug,Vorzeichen,MIC\neco,AMK,＞,８\neco,AMK,=,2",
    ],
)
def test_a_sign_in_its_own_column_is_never_lost(read, text):
    assert read(text)["mic"].tolist() == [">8", "2"]


def test_a_zones_sign_is_never_an_mics(read):
    table = read(
        "organism,drug,Zone sign,zone,op,MIC\neco,GEN,<=,6,>,2\neco,CIP,<,26,=,1", "exact zone"
    )
    assert table["mic"].tolist() == [">2", "1"]
    assert table["zone"].notna().tolist() == [True, False]
    with pytest.raises(amr.InputError, match="all hold signs"):
        read("organism,drug,a,zone,b,MIC\neco,GEN,<=,6,>,2")


def test_a_bare_column_of_calls_belongs_to_the_drug_before_it(read):
    table = read(
        "organism,AM-Ampicillin,Interpretation,CIP MIC,Interpretation\neco,>=32,R,<=0.25,S",
        "share a name",
    )
    assert cells(table, "antibiotic", "mic", "sir") == [
        ["Ampicillin", ">=32", "R"],
        ["Ciprofloxacin", "<=0.25", "S"],
    ]
    with pytest.raises(amr.InputError, match="follows no known drug"):
        read("organism,Interpretation,AMP,Interpretation,CIP\neco,R,>=32,S,<=0.25")
    table = read("organism,AMP,CIP,Interpretation\neco,4,>2,S", "look like results")
    assert table.query("antibiotic == 'Ciprofloxacin'")["sir"].isna().all()


def test_mics_under_a_misspelt_drug_are_reported(read):
    table = read("organism,CIP,Meropenam,weight\neco,0.5,0.25,70", "Not read")
    assert table["antibiotic"].tolist() == ["Ciprofloxacin"]
    assert "name: 'Meropenam' (did you mean 'Meropenem'?). " in table.attrs["notes"][0]


def test_two_strains_of_one_specimen_are_two_isolates(read):
    table = read("Lab No,organism,drug,sir\nA,E. coli,CIP,S\nA,E. coli #2,CIP,R\nA,E. coli,GEN,S")
    assert table["isolate"].tolist() == ["1", "2", "1"]


@pytest.mark.parametrize(
    "text",
    [
        "Pat-ID;Entnahmedatum;Erreger;Gentamicin MHK;Gentamicin\n"
        "07;14.01.2024;E. coli;>8;resistent",
        "NHC,Fecha,Microorganismo,Antibiótico,CMI,Interpretación\n"
        "07,14/01/2024,E. coli,Gentamicina,>8,Resistente",
        "IPP;Date de prélèvement;Germe;Gentamicine\n07;14/01/2024;E. coli;>8 R",
        "PatientCounter,DateUsedForStatistics,Pathogen,Antibiotic,SIR,ResultMICSign,ResultMICValue\n"
        "07,2024-01-14,ESCCOL,GEN,R,>,8",
        "PAT_MRN_ID,SPECIMN_TAKEN_TIME,ORGANISM,ANTIBIOTIC,SUSCEPT,SENSITIVITY_VALUE\n"
        "07,2024-01-14 10:00,ESCHERICHIA COLI,GENTAMICIN,Resistant,>8",
    ],
)
def test_european_and_hospital_exports(read, text):
    assert cells(read(text), "patient", "date", "organism", "antibiotic", "mic", "sir") == [
        ["07", pd.Timestamp("2024-01-14"), "Escherichia coli", "Gentamicin", ">8", "R"]
    ]


def test_a_column_of_treatments_does_not_make_a_table_long(read):
    table = read("organism,Antibiotic,Source,CIP\neco,Meropenem,Blood,R")
    assert cells(table, "antibiotic", "specimen") == [["Ciprofloxacin", "Blood"]]


def test_flags_and_logarithms_are_not_mics(read):
    table = read("organism,CIP,log2_gen_mic,AMP,age\neco,0,2,R,>89\neco,1,1,S,<1", "Not read")
    assert set(table["antibiotic"]) == {"Ampicillin"}
    assert "'CIP'" in table.attrs["notes"][0]


def test_unknown_names_and_cells_are_listed_with_counts(read):
    text = "organism,CFX,CIP\nAcinetobacter baumanii,S,oops\nxq,R,oops\nxq,S,S\neco,S,R\neco,S,S"
    notes = " ".join(read(text, "Unknown|Not understood").attrs["notes"])
    for part in ["'xq' (2)", "did you mean 'Acinetobacter baumannii'", "'CFX' (5)", "'oops' (2)"]:
        assert part in notes
    table = read(text, "Unknown|Not understood", codes={"cfx": "cefuroxime", "XQ": "kpn"})
    assert cells(table, "organism", "antibiotic")[2] == ["Klebsiella pneumoniae", "Cefuroxime"]
    with pytest.raises(amr.InputError, match="no known organism or drug"):
        read(text, codes={"CFX": "cefuroxim x"})


def test_columns_are_known_by_their_cells_when_the_headers_say_nothing(read):
    text = "Fall;Keim;Wirkstoff;Befund\n1;E. coli;Meropenem;S\n2;S. aureus;Oxacillin;R"
    table = read(text, columns={"patient": "Fall"})
    assert cells(table, "patient", "organism", "sir")[1] == ["2", "Staphylococcus aureus", "R"]


def test_a_row_number_does_not_split_an_isolate(read):
    text = "id,patient,organism,drug,sir\n1,a,eco,CIP,S\n2,a,eco,GEN,S\n3,a,eco,CIP,R"
    assert read(text)["isolate"].tolist() == ["1", "1", "2"]


def test_what_was_read_reads_back_the_same(tmp_path):
    table = amr.datasets.example_isolates().head(300)
    table.to_csv(tmp_path / "again.csv", index=False)
    again = amr.read_isolates(tmp_path / "again.csv")
    assert cells(again, *table) == cells(table, *table)


@pytest.mark.parametrize(
    "text",
    [
        *("2024-03-14", "2024/3/14 23:59", "2024-03-14T01:00:00+02:00", "20240314", "45365"),
        *("14/3/2024 12:00:00 AM", "3/14/24", "14.03.2024", "14mar2024", "March 14, 2024"),
    ],
)
def test_date_spellings(text):
    assert parse_dates(pd.Series([text])).day[0] == pd.Timestamp("2024-03-14")


def test_the_whole_column_settles_the_order_or_it_is_refused(read):
    def dates(*days, **options):
        text = "date,organism,CIP\n" + "".join(f"{day},eco,S\n" for day in days)
        return read(text, **options)["date"].dt.month.tolist()

    assert dates("01/02/2024", "13/02/2024") == [2, 2]
    assert dates("01/02/2024", "01/13/2024") == [1, 1]
    assert dates("01/02/2024", dayfirst=True) == [2]
    with pytest.raises(amr.InputError, match=r"row 2: '01/02/2024'.*dayfirst"):
        dates("01/02/2024", "03/03/2024")
    with pytest.raises(amr.InputError, match="mixes"):
        dates("13/02/2024", "02/13/2024")
    with pytest.raises(amr.InputError, match="not month-first"):
        dates("13/02/2024", dayfirst=False)


HEADERS = "organism date drug result MIC unit CIP CIP_I GEN_ND10 isolate patient year country"
CELLS = [
    "",
    "eco",
    "CIP",
    "S",
    "0",
    "<=1",
    "22",
    "mm",
    "1/2/03",
    "NA",
    "-1",
    "²",
    "9" * 30,
    "1,234",
]


@given(
    st.dictionaries(
        st.sampled_from(HEADERS.split()), st.lists(st.sampled_from(CELLS), min_size=3, max_size=3)
    )
)
def test_any_table_is_read_or_refused(columns):
    try:
        with warnings.catch_warnings(action="ignore", category=amr.DataWarning):
            table = amr.read_isolates(pd.DataFrame({"organism": ["eco"] * 3} | columns))
    except amr.InputError:
        return
    assert list(table)[:5] == ["isolate", "organism", "antibiotic", "mic", "sir"]


WORDS = {"s": "S", "i": "I", "r": "R", "sensitive": "S", "susceptible": "S"}
WORDS |= {"intermediate": "I", "resistant": "R"}


@pytest.mark.parametrize(
    ("file", "calls", "mics", "zones"),
    [
        ("ast/ncbi_ast_ciprofloxacin.tsv.gz", "^Resistance phenotype", "^MIC", "^Disk"),
        ("ast/ncbi_ast_chloramphenicol.tsv.gz", "^Resistance phenotype", "^MIC", "^Disk"),
        ("ast/ebi_amr_ecoli.tsv.gz", "^resistance_phenotype", "^mic$", "^disk$"),
        ("ast/bvbrc_genome_amr_saureus.csv.gz", "^Resistant Phenotype", "mg/L", "mm"),
        ("lab/whonet_sample_input.txt", "none", "_N[ME]$", "_ND"),
        ("lab/amass_microbiology_whonet.xlsx", "_N$", "none", "none"),
        ("lab/amass_microbiology_long.xlsx", "ast_result", "none", "none"),
        ("lab/blantyre_ast.csv", "(cin|col|ole|nem)$", "none", "none"),
        ("lab/amr_example_isolates.csv", "^[A-Z]{3}$", "none", "none"),
        ("lab/amr_whonet.csv", "^[A-Z]{3}_", "none", "none"),
        ("ehr/microbiologyevents.csv.gz", "interpretation", "dilution_text", "none"),
    ],
)
def test_real_files_have_the_totals_of_a_plain_count(shared, file, calls, mics, zones):
    path = shared / "data/isolates" / file
    if file.endswith("xlsx"):
        raw = pd.read_excel(path, engine="calamine", dtype=str)
    else:
        separator = "|" if file.endswith("txt") else "\t" if "tsv" in file else ","
        raw = pd.read_csv(path, sep=separator, dtype=str)

    def filled(pattern):
        if "bvbrc" in file:
            return (raw["Measurement Unit"] == pattern).sum()
        return raw.filter(regex=pattern).notna().to_numpy().sum()

    words = pd.Series(raw.filter(regex=calls).to_numpy().ravel(), dtype=str).str.lower().map(WORDS)
    with warnings.catch_warnings(record=True, action="always") as caught:
        table = amr.read_isolates(path)
    assert [str(warning.message) for warning in caught] == table.attrs["notes"]
    assert [(table["sir"] == c).sum() for c in "SIR"] == [(words == c).sum() for c in "SIR"]
    assert table["mic"].notna().sum() == filled(mics)
    assert (table["zone"].notna().sum() if "zone" in table else 0) == filled(zones)
    tested = table["organism"][table["antibiotic"].notna()].dropna().unique()
    assert all(map(organism_name, tested))


def test_one_isolate_stays_one_however_its_organism_is_spelt(read):
    rows = "A,E. coli,CIP,S\nA,ESCHERICHIA  COLI,MEM,R\nA,E. coli #2,GEN,S\n"
    first, second, third = read(f"specimen id,organism,antibiotic,sir\n{rows}")["isolate"]
    assert first == second != third


def test_full_width_letters_are_the_usual_ones():
    def full_width(text):
        return text.translate({code: code + 0xFEE0 for code in range(0x21, 0x7F)})

    wide = {"Organism": "E. coli", "Ciprofloxacin (CIP)": "R", "MEM_NM": "<=1", "MIC cefepime": "4"}
    long = {"Organism": "eco", "Drug": "Ampicillin", "SIR": "R"}
    for row in (wide, long):
        respelt = pd.DataFrame([{full_width(name): full_width(row[name]) for name in row}])
        pd.testing.assert_frame_equal(
            amr.read_isolates(respelt), amr.read_isolates(pd.DataFrame([row]))
        )


def test_cells_can_be_corrected_in_a_file_of_many_patients(read):
    rows = "".join(f"i{i},p{i},eco,CIP,S\n" for i in range(2**15 + 1))
    isolates = read(f"isolate,patient,organism,antibiotic,sir\n{rows}")
    isolates.loc[0, "patient"] = "p1"
    assert isolates["patient"][:3].tolist() == ["p1", "p1", "p2"]
