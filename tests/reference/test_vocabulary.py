import pandas as pd
import pytest

from amrstats.reference.antibiotics import antibiotic_class, antibiotic_name, antibiotic_order
from amrstats.reference.breakpoints import packaged_breakpoints
from amrstats.reference.expected import expected_resistance, is_expected_resistant
from amrstats.reference.organisms import is_listed, lineage, organism_name, similar_organism
from amrstats.reference.vocabulary import items, packaged_rows


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("ECO", "Escherichia coli"),
        ("e.coli", "Escherichia coli"),
        ("Escherichia coli O157:H7", "Escherichia coli"),
        ("ESBL E. coli", "Escherichia coli"),
        ("B_KLBSL_PNMN_OZAN", "Klebsiella pneumoniae"),
        ("Klebsiella pneumoniae ssp. pneumoniae", "Klebsiella pneumoniae"),
        ("K. pneumoniae", "Klebsiella pneumoniae"),
        ("Strep pneumoniae", "Streptococcus pneumoniae"),
        ("Klebsiella, non-speciated", "Klebsiella spp."),
        ("pantoea sp", "Pantoea spp."),
        ("Enterobacter aerogenes", "Klebsiella aerogenes"),
        ("Hemophilus influenzae", "Haemophilus influenzae"),
        ("Clostridioides (Clostridium) difficile", "Clostridioides difficile"),
        ("POSITIVE FOR METHICILLIN RESISTANT STAPH AUREUS", "Staphylococcus aureus"),
        ("STAPHYLOCOCCUS, COAGULASE NEGATIVE", "Coagulase-negative staphylococci"),
        ("Staphylococcus species, coagulase negative", "Coagulase-negative staphylococci"),
        ("BETA STREPTOCOCCUS GROUP B", "Group B streptococci"),
        ("Group A Streptococcus", "Group A streptococci"),
        ("Streptococcus agalactiae (Group B)", "Streptococcus agalactiae"),
        ("Streptococcus, viridans group", "Viridans group streptococci"),
        ("STREPTOCOCCUS ANGINOSUS (MILLERI) GROUP", "Streptococcus anginosus group"),
        ("ENTEROBACTER CLOACAE COMPLEX", "Enterobacter cloacae complex"),
        ("HAEMOPHILUS SPECIES NOT INFLUENZAE", "Haemophilus spp."),
        ("Salmonella enterica subsp. enterica serovar Typhi", "Salmonella Typhi"),
        ("Salmonella Paratyphi A", "Salmonella Paratyphi A"),
        ("Salmonella Dublin", "Salmonella enterica"),
        ("Salmonella serogroup D", "Salmonella spp."),
        ("Citrobacter europaeus", "Citrobacter europaeus"),
        ("K.pneum.pneumoniae", "Klebsiella pneumoniae"),
        ("Aci.baumannii cplx", "Acinetobacter baumannii complex"),
        (">10^5 CFU/mL E. coli", "Escherichia coli"),
        ("Heavy growth of Proteus", "Proteus spp."),
        ("Salmonella not isolated", ""),
        ("No growth", ""),
    ],
)
def test_organisms_as_laboratories_write_them(text, name):
    assert organism_name(text) == name


@pytest.mark.parametrize(
    "text",
    [
        *("Staphylococcus aureas", "Klebsiela pneumoniae", "Salmonella typhii", "S. intermedius"),
        *("Enterococcus faecalis/faecium", "Entamoeba coli", "Pseudomonas not aeruginosa", "?!x"),
    ],
)
def test_a_similar_or_ambiguous_organism_is_not_taken(text):
    assert organism_name(text) is None


def test_a_misspelling_gets_a_suggestion():
    assert similar_organism("Staphylococcus aureas") == "Staphylococcus aureus"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("cephalexin", "Cefalexin"),
        ("Amoxycillin clavulanate", "Amoxicillin/clavulanic acid"),
        ("TRIMETHOPRIM/SULFA", "Trimethoprim/sulfamethoxazole"),
        ("Trimethoprim-sulphamethoxazole", "Trimethoprim/sulfamethoxazole"),
        ("Ciprofloxacin (CIP)", "Ciprofloxacin"),
        ("ColistinP80", "Colistin with polysorbate 80"),
        ("CIP-Ciprofloxacin", "Ciprofloxacin"),
        ("Méropénème", "Meropenem"),
        ("Cefuroxim", "Cefuroxime"),
        ("Eritromicina", "Erythromycin"),
        ("Amoxicilina/ácido clavulánico", "Amoxicillin/clavulanic acid"),
        ("Amoxicillin/Clavulansäure", "Amoxicillin/clavulanic acid"),
        ("piperacillintazobactam", "Piperacillin/tazobactam"),
        ("GEN-Ciprofloxacin", None),
        ("cefalexim", None),
        ("Ciprofloxacin (GEN)", None),
        ("CFX", None),
    ],
)
def test_drugs(text, name):
    assert antibiotic_name(text) == name


def test_no_spelling_stands_for_two_things():
    for row in packaged_rows("antibiotics.csv"):
        spellings = filter(None, [row["name"], row["code"], *items(row["aliases"])])
        assert {antibiotic_name(text) for text in spellings} == {row["name"]}
    for row in packaged_rows("organism_aliases.csv"):
        assert is_listed(row["name"])
        assert {organism_name(text) for text in items(row["aliases"])} == {row["name"]}
    for row in packaged_rows("genera.csv"):
        for epithet, *codes in (entry.split(":") for entry in row["species"].split()):
            name = f"{row['genus']} {epithet}"
            assert {organism_name(text) for text in [name, *codes]} == {name}


def test_the_tables_use_only_listed_names():
    table = packaged_breakpoints()
    rules = packaged_rows("expected_resistance.csv")
    cells = [*table["organism"], *table["excluding"]]
    cells += [rule["organism"].replace("not ", "") for rule in rules]
    names = {name for cell in cells for name in items(cell)}
    assert all(map(is_listed, names))
    drugs = set(table["antibiotic"]).union(*map(expected_resistance, names))
    assert drugs <= set(antibiotic_order())


def test_groups_and_classes():
    assert lineage("Streptococcus constellatus")[1:4] == (
        *("Streptococcus anginosus group", "Viridans group streptococci", "Streptococcus spp."),
    )
    assert "Enterobacterales" in lineage("Citrobacter europaeus")
    assert antibiotic_class("MEM") == "Carbapenems"
    assert is_expected_resistant("Proteus mirabilis", "colistin")
    assert not is_expected_resistant("Salmonella Typhi", "azithromycin")


@pytest.fixture(scope="module")
def tables(shared):
    folder = shared / "data/isolates/breakpoints"
    return lambda name: pd.read_csv(folder / f"{name}.csv.gz", dtype=str, keep_default_na=False)


def test_codes_mean_what_they_do_in_amr_and_whonet(tables):
    bacteria = tables("microorganisms_bacteria").query("rank == 'species'").set_index("mo")
    whonet = tables("microorganisms_codes").query("code.str.len() == 3").set_index("code")["mo"]
    codes = bacteria["fullname"].to_dict() | whonet.map(bacteria["fullname"]).dropna().to_dict()
    ours = {code: name for code in codes if (name := organism_name(code))}
    assert len(ours) > 600
    wrong = {code for code, name in ours.items() if organism_name(codes[code]) != name}
    # AMR folds these brucellae into one species, and takes the B. fragilis group for its own.
    assert wrong == {"BAB", "BSU", "BCN", "BFG"}
    drugs = tables("antimicrobials").set_index("ab")["name"]
    for row in packaged_rows("antibiotics.csv"):
        if row["code"] in drugs and row["code"] not in ("STR", "SUD"):  # WHONET differs
            assert antibiotic_name(drugs[row["code"]]) == row["name"]


def test_no_other_drug_is_taken_for_one_of_ours(tables):
    theirs = tables("antimicrobials")["name"]
    ours = theirs.map(antibiotic_name)
    merged = set(theirs[ours.notna() & ours.duplicated(keep=False)]) - set(ours)
    assert merged == {"Cefpodoxime proxetil", "Pivmecillinam", "Sulfafurazole"}


def test_expected_resistance_agrees_with_amr_for_common_pairs(tables, shared):
    cases = pd.read_csv(shared / "cases/mic_calls.csv")
    names = tables("microorganisms_bacteria").set_index("mo")["fullname"]
    names = names[names.isin(cases["organism"])]
    rows = tables("intrinsic_resistant").loc[lambda t: t["mo"].isin(names.index)]
    theirs = set(zip(rows["mo"].map(names), rows["ab"].map(antibiotic_name), strict=True))
    pairs = set(zip(cases["organism"], cases["antibiotic"].map(antibiotic_name), strict=True))
    ours = {pair for pair in pairs if is_expected_resistant(*pair)}
    assert len(ours) > 30
    of_clsi = {("Citrobacter freundii", "Cefuroxime"), ("Morganella morganii", "Cefuroxime")}
    assert ours - theirs - of_clsi == {("Enterococcus faecalis", "Streptoduocin")}  # AMR's STR
    assert len(theirs & pairs - ours) <= 5
