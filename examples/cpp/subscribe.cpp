// Prints each frame's surest occlusion. Usage: subscribe [ENDPOINT]
// The messages are described in docs/wire-format.md.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include <msgpack.hpp>
#include <zmq_addon.hpp>

using Fields = std::map<std::string, msgpack::object>;

// The copy aligns the bytes. x86 and ARM are little-endian, as the data is.
template <typename T>
std::vector<T> array(const msgpack::object& packed) {
    const auto data = packed.as<Fields>().at("data").as<msgpack::type::raw_ref>();
    std::vector<T> values(data.size / sizeof(T));
    std::copy_n(data.ptr, values.size() * sizeof(T), reinterpret_cast<char*>(values.data()));
    return values;
}

void describe(const Fields& labels) {
    const auto contours = labels.at("contours").as<Fields>();
    const auto id = array<uint32_t>(contours.at("id"));
    const auto figure = array<int8_t>(contours.at("figure"));
    const auto p_left = array<float>(contours.at("p_left"));
    const auto offsets = array<int32_t>(contours.at("offsets"));
    const auto points = array<float>(contours.at("points"));
    // Below 0.5, a contour is more likely texture, paint or shadow. Some presets can't tell, and send nil.
    const auto& judged = contours.at("p_occlusion");
    const auto p_occlusion = judged.is_nil() ? std::vector<float>(id.size(), 1) : array<float>(judged);
    const auto sureness = [&](size_t i) { return std::max<double>(p_left.at(i), 1.0 - p_left.at(i)); };

    const size_t none = id.size();
    size_t best = none;
    for (size_t i = 0; i < id.size(); ++i) {
        if (p_occlusion.at(i) < 0.5) continue;
        if (figure.at(i) != 0 && (best == none || sureness(i) > sureness(best))) best = i;
    }
    const auto source = labels.at("source").as<std::string>();
    std::printf("%s %lld: %zu contours", source.c_str(), labels.at("seq").as<long long>(), id.size());
    if (best != none) {
        const size_t first = 2 * offsets.at(best);
        std::printf("; #%u from (%.1f, %.1f) has its %s side in front, p = %.3f", id[best], points.at(first),
                    points.at(first + 1), figure[best] > 0 ? "left" : "right", sureness(best));
    }
    std::printf("\n");
    std::fflush(stdout);
}

// Returns whether every stream was whole.
bool follow(const std::string& endpoint) {
    zmq::context_t context;
    zmq::socket_t socket(context, zmq::socket_type::sub);
    socket.connect(endpoint);
    socket.set(zmq::sockopt::subscribe, "/");
    std::map<std::string, std::pair<std::string, long long>> previous;
    bool whole = true;

    for (std::vector<zmq::message_t> parts; zmq::recv_multipart(socket, std::back_inserter(parts)); parts.clear()) {
        const auto topic = parts.at(0).to_string();
        const auto body = msgpack::unpack(parts.at(1).data<char>(), parts.at(1).size());
        const auto message = body->as<Fields>();
        if (message.at("version").as<int>() != 1) throw std::runtime_error("unknown message version");
        const auto type = message.at("type").as<std::string>();
        if (type == "end") {
            const auto cause = message.count("incomplete") ? message.at("incomplete").as<std::string>() : "";
            const bool failed = message.at("failed").as<bool>();
            if (!cause.empty()) std::fprintf(stderr, "%s is incomplete: %s\n", topic.c_str(), cause.c_str());
            else if (failed) std::fprintf(stderr, "the graph failed\n");
            if (failed) return false;
            whole = whole && cause.empty();
        }

        const auto run = message.at("run").as<std::string>();
        const auto counter = message.at("counter").as<long long>();
        if (const auto before = previous.find(topic); before != previous.end()) {
            const auto lost = counter - before->second.second - 1;
            if (before->second.first != run) std::fprintf(stderr, "%s: the publisher restarted\n", topic.c_str());
            else if (lost > 0) std::fprintf(stderr, "%s: lost %lld messages\n", topic.c_str(), lost);
        }
        previous[topic] = {run, counter};

        if (type == "labels") describe(message);
        else if (type == "end" && message.at("last").as<bool>()) break;
    }
    return whole;
}

int main(int argc, char** argv) {
    try {
        return follow(argc > 1 ? argv[1] : "tcp://127.0.0.1:5555") ? 0 : 1;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}
