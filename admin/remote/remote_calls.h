// Calls of an object's methods from the other end of a channel. A request is the method's place in the list, and its
// arguments. The answer is a Failure, or the result.
#pragma once

#include "admin/remote/channels.h"
#include "admin/remote/wire.h"

namespace redogate::admin {

template <typename Method>
struct Signature;

template <typename Object, typename Returned, typename... Parameters>
struct Signature<Returned (Object::*)(Parameters...)> {
  using Result = std::remove_cvref_t<Returned>;
  using Arguments = std::tuple<std::remove_cvref_t<Parameters>...>;
};

template <typename Object, typename Returned, typename... Parameters>
struct Signature<Returned (Object::*)(Parameters...) const> : Signature<Returned (Object::*)(Parameters...)> {};

template <auto Method>
using ResultOf = typename Signature<decltype(Method)>::Result;
template <auto Method>
using ArgumentsOf = typename Signature<decltype(Method)>::Arguments;

template <auto... Methods>
class RemoteCalls {
 public:
  // Throws the Error that the method threw.
  template <auto Method>
  static ResultOf<Method> call(Channel& channel, const ArgumentsOf<Method>& arguments) {
    static_assert(kNumber<Method> < sizeof...(Methods), "the method is in the list");
    channel.send(
        std::apply([](const auto&... each) { return WireWriter::encode(kNumber<Method>, each...); }, arguments));
    return read_answer<Method>(channel.receive());
  }

  // The answer to a request. Throws Malformed.
  template <typename Object>
  static std::string serve(Object& object, Bytes request) {
    WireReader reader{request};
    std::string answer;
    with_method(reader.take<std::uint8_t>(), [&]<auto Method>() { answer = run<Method>(object, reader); });
    return answer;
  }

  // Reads a request of that number and then an answer to it, and acts on neither: for a fuzzer.
  static void read_both(std::uint8_t number, Bytes arguments, Bytes answer) {
    with_method(number, [&]<auto Method>() {
      WireReader{arguments}.take_last<ArgumentsOf<Method>>();
      read_answer<Method>(answer);
    });
  }

 private:
  template <auto Method>
  struct Named {};

  template <auto Method>
  static constexpr std::uint8_t kNumber = [] {
    std::uint8_t number = 0;
    static_cast<void>(((std::is_same_v<Named<Method>, Named<Methods>> || (++number, false)) || ...));
    return number;
  }();

  template <typename Work>
  static void with_method(std::uint8_t number, const Work& work) {
    if (number >= sizeof...(Methods)) throw Malformed{"it asks for something that this program does not know"};
    ((number == kNumber<Methods> ? work.template operator()<Methods>() : void()), ...);
  }

  template <auto Method, typename Object>
  static std::string run(Object& object, WireReader& reader) {
    const auto arguments = reader.take_last<ArgumentsOf<Method>>();
    const auto invoke = [&](const auto&... each) -> decltype(auto) { return (object.*Method)(each...); };
    try {
      if constexpr (std::is_void_v<ResultOf<Method>>) {
        std::apply(invoke, arguments);
        return WireWriter::encode(std::optional<Failure>{});
      } else {
        return WireWriter::encode(std::optional<Failure>{}, std::apply(invoke, arguments));
      }
    } catch (const Error& error) {
      return WireWriter::encode(std::optional{Failure::of(error)});
    }
  }

  template <auto Method>
  static ResultOf<Method> read_answer(Bytes answer) {
    WireReader reader{answer};
    if (const auto failure = reader.take<std::optional<Failure>>()) throw failure->error();
    if constexpr (!std::is_void_v<ResultOf<Method>>) return reader.take_last<ResultOf<Method>>();
  }
};

}  // namespace redogate::admin
