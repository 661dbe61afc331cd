"""Tilewright inside another project, through add_subdirectory and FetchContent."""

import re

import pytest
from builds import (
    TINY,
    build,
    command_for,
    commands,
    configure,
    report,
    run,
    working,
    write_consumer,
)

FETCH = """
include(FetchContent)
FetchContent_Declare(tilewright GIT_REPOSITORY [[{url}]] GIT_TAG main
                     SOURCE_DIR "${{CMAKE_SOURCE_DIR}}/tilewright")
FetchContent_MakeAvailable(tilewright)
"""

# As their own CMake files name them.
LENT_LIBRARIES = """
foreach(name IN ITEMS cpuinfo pthreadpool)
  add_library(${name} INTERFACE)
  target_compile_definitions(${name} INTERFACE PARENTS_${name})
endforeach()
"""


@pytest.mark.parametrize("shared", ["OFF", "ON"], ids=["static", "shared"])
@pytest.mark.parametrize("language", ["C", "CXX"])
def test_fetch_content_from_a_git_url(repository, tmp_path, language, shared):
    write_consumer(tmp_path, FETCH.format(url=repository.as_uri()))
    options = (f"-DLANGUAGE={language}", f"-DBUILD_SHARED_LIBS={shared}")
    build(tmp_path, tmp_path / "build", *TINY, *options)
    assert working(report(tmp_path / "build/consumer")) == {"spmm_f32"}


def test_a_parent_lends_its_libraries_and_gets_none_of_our_flags(source, tmp_path):
    choice = "set(TILEWRIGHT_ISAS scalar)\n"
    write_consumer(tmp_path, f"{LENT_LIBRARIES}{choice}add_subdirectory({source.name})")
    folder = tmp_path / "build"
    assert "instruction sets: scalar --" in configure(tmp_path, folder, "-DLANGUAGE=C")
    assert {"-DPARENTS_cpuinfo", "-DPARENTS_pthreadpool", "-DTW_USE_CPUINFO=1"} <= set(
        command_for(folder, "src/runtime/cpu.cc")
    )
    flags = command_for(folder, "consumer.c")
    assert not [flag for flag in flags if flag.startswith(("-D", "-O", "-W", "-f", "-m", "-std"))]
    assert [flag for flag in flags if flag.startswith("-I")] == [f"-I{source}/include"]
    assert not re.search(r"lib(cpuinfo|pthreadpool)| -Wl,", commands(folder)[-1])


def test_a_parent_gets_no_settings_targets_or_files_of_ours(source, tmp_path):
    def contents(use):
        folder = tmp_path / "build"
        configure(write_consumer(tmp_path, use), folder, "-DLANGUAGE=CXX")
        cache = (folder / "CMakeCache.txt").read_text().splitlines()
        targets = re.findall(r"^([\w.]+):", run("ninja", "-C", folder, "-t", "targets"), re.M)
        return {line for line in cache if re.match(r"\w", line)}, set(targets)

    cache, targets = contents("add_library(tilewright::tilewright INTERFACE IMPORTED)")
    new_cache, new_targets = contents(f"add_subdirectory({source.name})")
    assert {
        line.split(":")[0] for line in cache ^ new_cache if "tilewright" not in line.lower()
    } == {"CMAKE_NUMBER_OF_MAKEFILES"}
    assert new_targets - targets == {"tilewright", "libtilewright.a"}

    run("cmake", "--install", tmp_path / "build", "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()


def test_a_parent_can_export_a_library_that_links_ours(source, tmp_path):
    use = f"""
        {LENT_LIBRARIES}
        set(TILEWRIGHT_INSTALL ON)
        add_subdirectory({source.name})
        add_library(runtime STATIC consumer.c)
        target_link_libraries(runtime PRIVATE tilewright::tilewright)
        install(TARGETS runtime EXPORT runtime)
        install(EXPORT runtime DESTINATION lib/cmake/runtime)
    """
    configure(write_consumer(tmp_path, use), tmp_path / "build", *TINY, "-DLANGUAGE=C")
    (exported,) = (tmp_path / "build").glob("CMakeFiles/Export/*/runtime.cmake")
    assert "tilewright::tilewright" in exported.read_text()
    assert not (tmp_path / "build/CPackConfig.cmake").exists()
