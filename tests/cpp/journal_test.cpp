// The files that Python reads back.
#include "profile/journal.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "collect/inject/event_log.hpp"

namespace gpuwhy {
namespace {

using collect::EventLog;
using nlohmann::json;

class Files : public testing::Test {
 protected:
  ~Files() override {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  static std::filesystem::path make_folder() {
    std::string name = std::filesystem::temp_directory_path() / "gpuwhy-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error{"cannot make " + name};
    return name;
  }

  std::vector<json> lines() const {
    std::ifstream in{folder_ / "journal"};
    std::vector<json> parsed;
    for (std::string line; std::getline(in, line);) parsed.push_back(json::parse(line));
    return parsed;
  }

  std::vector<Event> events() {
    log_.flush();
    std::ifstream in{folder_ / "events", std::ios::binary};
    std::vector<Event> all;
    for (Event event; in.read(reinterpret_cast<char*>(&event), sizeof event);) all.push_back(event);
    return all;
  }

  std::filesystem::path folder_ = make_folder();
  Journal journal_{folder_ / "journal"};
  EventLog log_{folder_ / "events", journal_};
};

using JournalTest = Files;
using EventLogTest = Files;

TEST_F(JournalTest, AppendsOneTypedObjectALineAtOnce) {
  journal_.write(records::Check{"a/b", {1, 2}});
  Journal{folder_ / "journal"}.write(records::Lost{3});
  const auto written = lines();
  ASSERT_EQ(written.size(), 2U);
  EXPECT_EQ(written[0].dump(), R"({"mismatch":null,"scope":"a/b","sizes":[1,2],"type":"Check"})");
  EXPECT_EQ(written[1].dump(), R"({"records":3,"type":"Lost"})");
}

TEST_F(JournalTest, SurvivesNamesThatAreNotUtf8) {
  journal_.write(records::Name{1, "\"caf\xe9\"\n\u6a21"});
  EXPECT_EQ(lines().at(0)["text"].get<std::string>(), "\"caf\ufffd\"\n\u6a21");
}

TEST_F(JournalTest, ThrowsForAnUnwritablePathAndDiscardsWithNone) {
  EXPECT_THROW(Journal{folder_ / "absent" / "journal"}, std::system_error);
  EXPECT_NO_THROW(Journal{}.write(records::Lost{1}));
}

TEST(ReadTargets, KeepsSpacesInASymbolAndDropsALineCutShort) {
  std::istringstream in{
      R"({"scope":"a","occurrence":0,"launch":{"symbol":"_Z1kv"},"in_graph":false,)"
      R"("alike":[],"is_sampled":false,"seconds":0,"needs_all_counters":false}
{"scope":"b","occurrence":9,"in_graph":true,"alike":[10,12],"is_sampled":true,"seconds":1,)"
      R"("needs_all_counters":true,)"
      R"("launch":{"grid":[1,2,3],"block":[4,5,6],"dynamic_shared":7,"symbol":"my kernel"}}
{"scope":"c","occurrence":0,"launch":{"grid":[1,1)"};
  const auto targets = read_records<records::Target>(in);
  ASSERT_EQ(targets.size(), 2U);
  EXPECT_FALSE(targets[0].in_graph);
  EXPECT_TRUE(targets[1].in_graph);
  EXPECT_TRUE(targets[1].needs_all_counters);
  EXPECT_EQ(targets[1].scope, "b");
  EXPECT_EQ(targets[1].occurrence, 9U);
  EXPECT_EQ(targets[1].alike, (std::vector<std::uint64_t>{10, 12}));
  EXPECT_EQ(targets[1].launch, (records::Launch{"my kernel", {1, 2, 3}, {4, 5, 6}, 0, 0, 7}));
}

TEST_F(EventLogTest, ExplainsEachIdOnce) {
  EXPECT_EQ(log_.name_id("a"), 1U);
  EXPECT_EQ(log_.name_id("b"), 2U);
  EXPECT_EQ(log_.name_id("a"), 1U);
  EXPECT_EQ(log_.site_id({.callee = "x"}), 1U);
  EXPECT_EQ(log_.site_id({.callee = "y"}), 2U);
  EXPECT_EQ(log_.site_id({.callee = "x"}), 1U);
  const auto written = lines();
  ASSERT_EQ(written.size(), 4U);
  EXPECT_EQ(written[1].dump(), R"({"id":2,"text":"b","type":"Name"})");
  EXPECT_EQ(written[3]["id"].get<int>(), 2);
}

TEST_F(EventLogTest, LumpsNewShapesTogetherPastItsBound) {
  constexpr unsigned kMaxIds = EventLog::kMaxIds;
  for (unsigned grid = 1; grid <= kMaxIds + 5; ++grid) log_.on_kernel({}, {"k", {grid, 1, 1}});
  log_.on_kernel({.start = 9}, {"k", {7, 1, 1}});
  const auto all = events();
  ASSERT_EQ(all.size(), kMaxIds + 6);
  EXPECT_EQ(all[kMaxIds].name, kMaxIds + 1);
  EXPECT_EQ(all[kMaxIds + 4].name, kMaxIds + 1);
  EXPECT_EQ(all.back().name, 7U);
  EXPECT_EQ(all.back().start, 9U);
  const auto shapes = lines();
  EXPECT_EQ(shapes.size(), kMaxIds + 1);
  EXPECT_EQ(shapes.back()["launch"]["grid"].dump(), "[0,0,0]");
}

TEST_F(EventLogTest, GivesNoIdToNamesPastItsBound) {
  for (std::size_t i = 0; i < EventLog::kMaxIds; ++i) log_.name_id(std::to_string(i));
  EXPECT_EQ(log_.name_id("new"), 0U);
  EXPECT_EQ(log_.name_id("0"), 1U);
}

TEST_F(EventLogTest, SpillsALongRunToDiskAndLosesNothing) {
  constexpr std::size_t kCount = 200000;
  for (std::size_t i = 0; i < kCount; ++i) log_.on_event({.start = i});
  EXPECT_GT(std::filesystem::file_size(folder_ / "events"), 0U);
  const auto all = events();
  ASSERT_EQ(all.size(), kCount);
  EXPECT_EQ(all.back().start, kCount - 1);
}

}  // namespace
}  // namespace gpuwhy
