# The libraries that the command loads when it first needs them. A self-contained package carries them as files of their
# own: libedit has no static build, and the licence of elfutils lets users replace it.

# loaded_library(VARIABLE NAME FOLDER FILE...) sets VARIABLE to the library's path from bin. The files are the library
# and all that it needs. Their FOLDER is not the agent's own, which can be on a program's LD_LIBRARY_PATH.
function(loaded_library variable name folder)
  find_library(${variable}_FOUND_AT ${name} REQUIRED)
  get_filename_component(path ${${variable}_FOUND_AT} REALPATH)
  if(WARPSIGHT_STATIC)
    get_filename_component(source_folder ${path} DIRECTORY)
    foreach(file ${ARGN})
      configure_file(${source_folder}/${file} ${PROJECT_BINARY_DIR}/${WARPSIGHT_AGENT_DIR}/${folder}/${file} COPYONLY)
    endforeach()
    install(DIRECTORY ${PROJECT_BINARY_DIR}/${WARPSIGHT_AGENT_DIR}/${folder} DESTINATION ${WARPSIGHT_AGENT_DIR})
    set(path ../${WARPSIGHT_AGENT_DIR}/${folder}/${ARGV3})
  endif()
  set(${variable} ${path} PARENT_SCOPE)
endfunction()

find_path(LIBEDIT_INCLUDE_DIR histedit.h REQUIRED)
loaded_library(WARPSIGHT_LIBEDIT edit console libedit.so.0 libncurses.so.6 libtinfo.so.6)

find_path(ELFUTILS_INCLUDE_DIR elfutils/libdw.h REQUIRED)
loaded_library(WARPSIGHT_LIBDW dw symbols libdw.so.1 libelf.so.1 libz.so.1 libzstd.so.1 liblzma.so.5 libbz2.so.1.0)
